// How much memory the service's isolate takes for one piece of work. Its server must have an `inspectorPort`.
import { once } from "node:events";
import { WebSocket } from "undici";
import { watchResident } from "./usage.mjs";

export const ISOLATE_MB = 128;

export const MEMORY_NOTES = [
  "The inspector sees the isolate's heap only between turns of JavaScript, so the true peak is that or more.",
  "Peak memory is the heap before the call, plus the rise of workerd's resident memory at its highest. That errs high:",
  "it includes garbage, which a limit would have had collected, and memory that is not the isolate's.",
];

/** The megabytes that V8's inspector reports in use before `work`, and the most that it reports until just after. */
async function watchHeap(server, work) {
  const socket = new WebSocket(new URL("/core:user:countersign", await server.inspectorUrl()));
  await once(socket, "open");
  let id = 0;
  const used = () =>
    new Promise((resolve) => {
      socket.onmessage = ({ data }) => {
        const { id: answered, result } = JSON.parse(data);
        if (answered === id) resolve((result.usedSize + (result.backingStorageSize ?? 0)) / 1e6);
      };
      socket.send(JSON.stringify({ id: ++id, method: "Runtime.getHeapUsage" }));
    });

  const before = await used();
  let peak = before;
  let working = true;
  const watch = async () => {
    while (working) peak = Math.max(peak, await used());
    return { before, seen: Math.max(peak, await used()) };
  };
  const watching = watch();
  await work();
  working = false;
  return watching.finally(() => socket.close());
}

/** In megabytes: the most heap that was `seen`, and a `peak` that errs high. */
export async function memoryDuring(server, work) {
  const risen = watchResident(server.pid);
  const { before, seen } = await watchHeap(server, work);
  return { seen, peak: before + risen() };
}
