/** A host with the `monty` tool, on the shared server. */
import { toStandardJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { defineTool, memorySessions, ownSessions, readFile, workspaceFiles } from "../../src/host/index.ts";
import { monty } from "../../src/host/node/index.ts";
import { newHost, newTenant } from "../host/harness.ts";

export const toolNamed = (name, run = (input) => input) =>
  defineTool({
    name,
    description: "Send a note.",
    input: toStandardJsonSchema(v.strictObject({ note: v.optional(v.any()), to: v.string() })),
    capabilities: ["mail.send"],
    effect: "write",
    run,
  });

const RULES = [
  { id: "no", effect: "deny", tools: ["mail.send"], when: { expr: "args.to == 'eve'" }, message: "Not to Eve." },
  { id: "ask", effect: "confirm", tools: ["mail.send"], when: { expr: "args.to == 'boss'" } },
];

let tenant;

/** `mail_send` gives back its arguments, unless there is a `reply`, and `sent` has each call of it that ran. */
export async function newPython({ seconds, memory, reply, sessions = memorySessions(), ...options } = {}) {
  const sent = [];
  const mail = toolNamed("mail.send", (input, context) => {
    sent.push(input);
    return reply ? reply(input, context) : input;
  });
  const tools = [monty({ tools: [mail, readFile], seconds, memory }), mail, readFile];
  tenant ??= await newTenant({ tools, rules: RULES });
  const policies = [workspaceFiles(), ownSessions()];
  const made = await newHost({ tenant, tools, policies, backends: { sessions }, ...options });
  const python = async (code, args?, how?) => (await made.host.invoke("monty", { code, ...args }, how)).output;
  return { ...made, python, sent, answer: tenant.answer };
}

/** Python that gives each expression's value, or the exception that it raises. */
export const attempts = (...expressions) => `
def attempt(work):
    try:
        return work()
    except Exception as error:
        return repr(error)
[${expressions.map((each) => `attempt(lambda: ${each})`).join(",\n")}]`;
