/** Each object that is awake holds files open, so the limit on those bounds how many subjects can be active at once. */
import { spawnSync } from "node:child_process";

/** A database, its log and its index. */
const FILES_PER_OBJECT = 3;
/** For sockets, and workerd's own. */
const OTHER_FILES = 64;
/** With room for fewer, `serve` says so at its start. */
export const ENOUGH_OBJECTS = 2000;

let limit: number | undefined;

/** How many objects can be awake at once. Node raises its soft limit to the hard one as it starts, and workerd inherits that. */
export function roomForObjects(): number {
  limit ??= Number(spawnSync("/bin/sh", ["-c", "ulimit -n"], { encoding: "utf8" }).stdout) || Infinity;
  return Math.max(1, Math.floor((limit - OTHER_FILES) / FILES_PER_OBJECT));
}

export function fewFilesAdvice(room: number): string {
  return `The limit on open files lets about ${room} subjects be active within ten seconds, and further ones get a 503. It is the hard limit: raise it with \`ulimit -Hn\` as root, in limits.conf, or with LimitNOFILE under systemd.`;
}
