/** A scratch repository with secrets in it, and what a line does there under strace. */
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const SETUP = String.raw`
  git init -q -b main . && git config user.name a && git config user.email a@example.com
  git remote add origin ../origin
  mkdir src copy
  for name in a.txt b.txt a.py 1 src/a.py src/b.ts copy/a.py; do printf 'one,1\ntwo,2\n' > $name; done
  for name in .env key.pem src/.env src/key.pem ../outside.txt; do echo one=secret > $name; done
  printf '.env\n*.pem\n' > .gitignore
  echo '{"a": 1}' > a.json
  git add . && git commit -qm one && git tag -am one v1
  echo three >> a.txt && git commit -qam two
  echo four >> a.txt && git diff > a.patch && git stash -q
  echo zero >> b.txt
  git archive -o a.zip HEAD && tar -cf a.tar src && tar -czf a.tgz src && gzip < a.txt > a.gz`;

const CALLS = "%file,%network,fchmod,fchown,ftruncate";

/** Calls that tell of a name or of a descriptor that is already there, and neither read content nor change anything. */
const LOOKS =
  /^(\w*stat\w*|\w*access\w*|readlink\w*|l?(get|list)xattr|getcwd|chdir|inotify_add_watch|get(peer|sock)\w+)$/;

/** Why nothing can be traced here, if so. */
export function obstacle(): string | undefined {
  const { error, status, stderr } = spawnSync("strace", ["-f", "-o", "/dev/null", "true"], { encoding: "utf8" });
  if (error) return "strace is not installed";
  return status === 0 ? undefined : `strace may not trace here (${stderr.trim()})`;
}

export class Scratch {
  readonly #top = realpathSync(mkdtempSync(join(tmpdir(), "countersign-programs-")));
  readonly root = join(this.#top, "work");
  readonly #env = { PATH: "/usr/bin:/bin", HOME: join(this.#top, "home"), LANG: "C.UTF-8" };
  #traces = 0;

  constructor() {
    for (const folder of [this.root, this.#env.HOME]) mkdirSync(folder);
    execFileSync("bash", ["-ec", SETUP], { cwd: this.root, env: this.#env });
  }

  isInstalled(program: string): boolean {
    return spawnSync("bash", ["-c", 'type "$0"', program], { env: this.#env }).status === 0;
  }

  /** Each of the line's effects is `start`, `open`, `write` or the name of another system call, with its object. */
  async trace(line: string): Promise<{ succeeded: boolean; effects: [string, string][] }> {
    const log = join(this.#top, `trace-${this.#traces++}`);
    const options = ["-fqqy", "--seccomp-bpf", `--trace=${CALLS}`, "--status=successful,failed", "--signal=none"];
    const command = [...options, "-o", log, "bash", "--norc", "-c", line];
    const [status] = await once(spawn("strace", command, { cwd: this.root, env: this.#env, stdio: "ignore" }), "exit");
    // The first call starts the shell.
    const [, ...calls] = readFileSync(log, "utf8").trim().split("\n");
    rmSync(log);
    return { succeeded: status === 0, effects: calls.flatMap(effectsOf) };
  }

  remove(): void {
    rmSync(this.#top, { recursive: true });
  }
}

function effectsOf(call: string): [string, string][] {
  const [, name = "unreadable", rest = call] = /^\d+ +(\w+)\((.*)$/.exec(call) ?? [];
  const named = /"(.*?)"/.exec(rest)?.[1] ?? rest;
  if (LOOKS.test(name)) return [];
  if (name === "execve") return [["start", named]];
  if (!name.startsWith("open")) return [[name, name === "socket" ? rest.split(",", 1).join() : named]];
  const opened = /= \d+<(.*)>$/.exec(rest)?.[1];
  if (/O_(WRONLY|RDWR|CREAT|TRUNC)/.test(rest)) return [["write", opened ?? named]];
  return opened && !rest.includes("O_PATH") ? [["open", opened]] : [];
}
