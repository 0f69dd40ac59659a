import { expect, test } from "vitest";
import { faultsOf, useConsole } from "./console.ts";

const { profile, tenant } = useConsole();

/** A person on a small phone, at the page of a call that asks. */
async function asking(...call) {
  const made = await tenant();
  const page = await profile(made.key, { viewport: { width: 320, height: 640 } });
  await page.goto(await ask(made, ...call));
  return page;
}

/** Publishes the tool `t`, calls it, and answers with the challenge's link. */
async function ask({ admin, open }, args, definition = {}, message = "It needs a yes.") {
  const tool = { name: "t", inputSchema: { type: "object" }, open: true, capabilities: ["data.read"], effect: "write" };
  const rules = [
    { id: "all", effect: "allow", tools: "*" },
    { id: "ask", effect: "confirm", tools: "*", message },
  ];
  await admin.publish({ tools: [{ ...tool, ...definition }], policy: { rules } });
  const { challenge } = await (await open()).authorize("t", args);
  return challenge.url;
}

/** Some parts of the first argument, in the order in which they stand from the left. */
function fromTheLeft(page, parts) {
  return page
    .locator(".passage")
    .first()
    .evaluate((passage, parts) => {
      const leftOf = (part) => {
        const nodes = document.createTreeWalker(passage, NodeFilter.SHOW_TEXT);
        while (nodes.nextNode() && !nodes.currentNode.data.includes(part));
        const [range, at] = [new Range(), nodes.currentNode.data.indexOf(part)];
        range.setStart(nodes.currentNode, at);
        range.setEnd(nodes.currentNode, at + part.length);
        return range.getBoundingClientRect().left;
      };
      return parts.toSorted((a, b) => leftOf(a) - leftOf(b));
    }, parts);
}

const COMMAND = { resources: [{ kind: "command", from: "/a" }] };

const ORDERS = [
  ["a line after a Hebrew comment", "# הערה\nrm -rf ./b/*", {}, ["rm", "./b", "*"]],
  ["a line after a Hebrew line", "שלום עולם\nrm -rf ./b/*", {}, ["rm", "./b", "*"]],
  ["code that starts in Hebrew", "אב; rm -rf ./b/*", {}, ["אב", "rm", "*"]],
  ["a Hebrew line after an English one", "Hello\nשלום עולם!", {}, ["!", "עולם", "שלום"]],
  ["what is declared to be code", "שלום = 1;", { display: [{ kind: "code", from: "/a" }] }, ["שלום", ";"]],
  ["a command's words", "cp אב גד", COMMAND, ["cp", "אב", "גד"]],
];

test("each line, and each word of a command, reads in its own order", async () => {
  const made = await tenant();
  const page = await profile(made.key);
  for (const [what, a, definition, order] of ORDERS) {
    await page.goto(await ask(made, { a }, definition));
    expect(await fromTheLeft(page, order.toReversed()), what).toEqual(order);
  }
});

test("an edit is a diff, a deep text is a text and an amount has its unit, within a small screen", async () => {
  const lines = Array.from({ length: 200 }, (_, n) => `say("line ${n}", "${"and so on ".repeat(6)}");`);
  const edits = [{ oldText: lines.join("\n"), newText: lines.with(100, 'say("other");').join("\n") }];
  const deep = Array.from({ length: 20 }).reduce((within) => ({ next: [within] }), 'One "text"\nof two lines');
  const display = [{ kind: "amount", from: "/cents", decimals: 2, currency: "USD" }];
  const page = await asking({ edits, deep, cents: 125000 }, { display });

  expect(await page.locator("del, ins").allTextContents()).toEqual([`− ${lines[100]}`, '+ say("other");']);
  const shown = await page.locator("main").innerText();
  for (const text of ["Show 97 unchanged lines", 'One "text"\nof two lines', "1,250.00 USD", "sent as 125000"])
    expect(shown).toContain(text);
  expect((await page.getByText("of two lines").boundingBox()).width).toBeGreaterThan(60);
  expect(await faultsOf(page)).toEqual([]);
});

test("ordinary writing has no marks, in arguments or in messages", async () => {
  const args = {
    file: "one\r\ntwo\r\n",
    ja: "会議は\u3000明日",
    fa: "می\u200cخواهم",
    emoji: "👨\u200d👩\u200d👧 ❤\ufe0f",
  };
  const page = await asking(args, {}, "It needs a yes.\nAsk finance.");
  expect(await page.locator("main").innerText()).toMatch(/Lines end with CRLF.*It needs a yes\.\nAsk finance\./s);
  expect(await page.locator("mark").count()).toBe(0);
  await page.getByText("Add a message").click();
  await page.getByLabel("With a rejection").fill("No.\nNext week.");
  await page.press("Reject");
  expect([await page.locator("q").innerText(), await page.locator("mark").count()]).toEqual(["No.\nNext week.", 0]);
});

test("a carriage return is marked where it could mislead: in a command, and among other endings", async () => {
  const page = await asking({ a: "echo \\\r\nrm x", b: { c: "one\r\ntwo\nthree" } }, COMMAND);
  expect(await page.locator("section").first().locator("mark").allTextContents()).toEqual(["U+000D", "U+000D"]);
});
