import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, it, onTestFinished } from "vitest";
import { killGroup, outputUntil, Server, spawnCli } from "./server.ts";

const shipped = (name) => fileURLToPath(new URL(`../../examples/python-agent/${name}`, import.meta.url));

it("the Python example prints what its README says, and each of its actions is in the log once", async () => {
  const server = await Server.start();
  onTestFinished(() => server.stop());
  const { stdout } = await promisify(execFile)(process.execPath, [shipped("agent.mjs"), server.data]);
  expect(stdout).toBe(/```text\n(.*?)```/s.exec(readFileSync(shipped("README.md"), "utf8"))[1]);

  const tail = spawnCli(["audit", "tail", "--follow", "--json", "-n", "100", "--data", server.data]);
  onTestFinished(() => killGroup(tail));
  const lines = (await outputUntil(tail, '"session.closed"')).split("\n").filter((line) => line.includes('"grant.'));
  const actions = lines.map((line) => JSON.parse(line));
  expect(
    actions.map(
      ({ type, tool, action, resources }) => `${type} ${tool} ${action} ${resources[0].value.split("/").pop()}`,
    ),
  ).toEqual([
    "grant.allow write_file fs.write total.txt",
    "grant.allow monty session.load orders",
    "grant.allow monty fs.read orders.csv",
    "grant.allow monty session.save orders",
    "grant.allow monty session.load orders",
    "grant.deny monty fs.write orders.csv",
    "grant.allow monty session.save orders",
  ]);
});
