/** A process that is given a paused run as text, resumes it, and prints what the tool was given. */
import { text } from "node:stream/consumers";
import { Countersign } from "countersign";
import { FRAMEWORKS, schema } from "./frameworks.mjs";

const { name, url, key, sessionId, state } = JSON.parse(await text(process.stdin));
const framework = await FRAMEWORKS[name]();
const ran = [];
const tool = framework.tool({ schema, execute: (input) => ran.push(input) && "sent" });
const guarded = framework.guard({ tool }, { tool: { capabilities: ["data.write"], effect: "write" } });
const session = await new Countersign({ url, key }).session(sessionId);
const { told } = await framework.resume(guarded.tools(session), state, { approved: true });
console.log(JSON.stringify({ ran, told }));
