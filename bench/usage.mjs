// What another process uses, as Linux accounts for it.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";

const read = (pid, file) => readFileSync(`/proc/${pid}/${file}`, "utf8");
const megabytes = (pid, field) => (Number(read(pid, "status").match(`${field}:\\s+(\\d+)`)[1]) * 1024) / 1e6;

/** The time that all its threads have run, in the kernel too. */
export function cpuMs(pid) {
  const threads = readdirSync(`/proc/${pid}/task`);
  return threads.reduce((ns, thread) => ns + Number.parseInt(read(pid, `task/${thread}/schedstat`), 10), 0) / 1e6;
}

export const residentMb = (pid) => megabytes(pid, "VmRSS");

/** The result tells how far its resident memory has risen, at its peak, since now. */
export function watchResident(pid) {
  // This sets the recorded peak back to the present size.
  writeFileSync(`/proc/${pid}/clear_refs`, "5");
  const before = residentMb(pid);
  return () => megabytes(pid, "VmHWM") - before;
}

export const openFiles = (pid) => readdirSync(`/proc/${pid}/fd`).length;

export const openFilesLimit = (pid) => Number(read(pid, "limits").match(/Max open files\s+(\d+)/)[1]);
