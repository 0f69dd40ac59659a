import { describe, expect, test } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { denyFiles, exactFile, filesUnder, spend, workspaceFiles } from "../../src/host/index.ts";
import { failureOf, newHost, newTenant } from "./harness.ts";

const TREE = {
  "/work/notes.txt": "hello",
  "/work/docs/a.txt": "a",
  "/work/.env": "secret",
  "/work/latest": { link: "docs/a.txt" },
  "/work/shelf": { link: "/work/docs" },
  "/work/innocent": { link: "docs/../.env" },
  "/work/planned": { link: "docs/new.txt" },
  "/work/out": { link: "../outside/present.txt" },
  "/work/dangling": { link: "/outside/absent.txt" },
  "/work/exit": { link: "/outside" },
  "/work/twice": { link: "out" },
  "/work/circle": { link: "circle" },
  "/work2/b.txt": "b",
  "/outside/present.txt": "private",
  "/outside/circle": { link: "circle" },
  "/alias": { link: "work" },
};

/**
 * What every file backend must do. `mount` lays a tree out below some directory, and answers with that `base`, the `fs`,
 * and a `peek` and a `relink` that go round the host.
 */
export function describeFileContract(name, mount) {
  async function setUp({ entries = {}, root = "/work", policies, ...options } = {}) {
    const disk = await mount({ ...TREE, ...entries });
    const settings = {
      root: disk.base + root,
      backends: { fs: disk.fs },
      policies: policies?.(disk) ?? [workspaceFiles()],
    };
    const made = await newHost({ ...settings, ...options });
    const read = (path) => made.run(({ fs }) => fs.readText(path));
    const write = (path, text = "new") => made.run(({ fs }) => fs.writeText(path, text));
    const actions = () => made.actions().map((line) => line.replace(disk.base, ""));
    return { ...made, ...disk, read, write, actions };
  }
  const codeOf = (pending) =>
    pending.then(
      () => "done",
      (error) => error.reason ?? error.limit?.name ?? error.code,
    );

  describe(name, () => {
    test("reads, replaces and creates files, with the directories above them", async () => {
      const { host, peek, base, actions } = await setUp();
      expect((await host.invoke("read_file", { path: "./docs/../notes.txt" })).output).toBe("hello");
      await host.invoke("write_file", { path: `${base}/work/notes.txt`, content: "é\r\n" });
      await host.invoke("write_file", { path: "a/b/c.txt", content: "" });
      expect([peek("/work/notes.txt"), peek("/work/a/b/c.txt")]).toEqual(["é\r\n", ""]);
      expect(actions().filter((line) => line.startsWith("grant"))).toEqual([
        "grant.allow fs.read /work/notes.txt",
        "grant.allow fs.write /work/notes.txt",
        "grant.allow fs.write /work/a/b/c.txt",
      ]);
    });

    test("keeps bytes as they are, and reads text without its byte order mark", async () => {
      const { run, read } = await setUp({ entries: { "/work/bom.txt": "\uFEFFa\r\nb" } });
      const bytes = await run(async ({ fs }) => {
        await fs.writeBytes("raw", Uint8Array.of(255, 0, 254));
        return fs.readBytes("raw");
      });
      expect([bytes, await read("bom.txt"), await codeOf(read("raw"))]).toEqual([
        Uint8Array.of(255, 0, 254),
        "a\r\nb",
        "not_text",
      ]);
    });

    test("says why a granted action failed, and records that", async () => {
      const { read, write, outcomes } = await setUp();
      const failures = [
        read("absent"),
        read("docs"),
        write("docs"),
        read("notes.txt/x"),
        write("notes.txt/x"),
        read("circle"),
      ];
      expect(await Promise.all(failures.map(codeOf))).toEqual([
        "not_found",
        "not_a_file",
        "not_a_file",
        "not_a_directory",
        "not_a_directory",
        "file_links",
      ]);
      expect(outcomes()).toMatchObject(
        Array(6).fill({ status: "failed", actions: [{ type: "grant.allow", outcome: "failed" }] }),
      );
    });

    test("refuses a path that names no file for certain", async () => {
      const { read } = await setUp();
      const codes = await Promise.all(
        ["", "~/a", "a\0b", "\ud83d", "a".repeat(LIMITS.resource_length + 1)].map((path) => codeOf(read(path))),
      );
      expect(codes).toEqual([...Array(4).fill("invalid_arguments"), "resource_length"]);
    });

    test("takes a file at the size limit, and none past it", async () => {
      const { run, read } = await setUp({ entries: { "/work/over": new Uint8Array(LIMITS.file_bytes + 1) } });
      const roundTrip = (size) =>
        run(async ({ fs }) => {
          await fs.writeBytes("big", new Uint8Array(size));
          return (await fs.readBytes("big")).length;
        });
      expect(await roundTrip(LIMITS.file_bytes)).toBe(LIMITS.file_bytes);
      expect([await codeOf(roundTrip(LIMITS.file_bytes + 1)), await codeOf(read("over"))]).toEqual([
        "file_bytes",
        "file_bytes",
      ]);
    });

    test("follows links within the workspace, and records where they lead", async () => {
      const { read, write, peek, actions } = await setUp();
      expect([await read("latest"), await read("shelf/a.txt")]).toEqual(["a", "a"]);
      await write("planned");
      expect(peek("/work/docs/new.txt")).toBe("new");
      expect(actions()).toEqual([
        ...Array(2).fill("grant.allow fs.read /work/docs/a.txt"),
        "grant.allow fs.write /work/docs/new.txt",
      ]);
    });

    test("denies and records each way out, with one answer whether or not anything is there", async () => {
      const { run, peek, base, actions } = await setUp();
      const ways = [
        "out",
        "dangling",
        "twice",
        "exit/present.txt",
        "exit/absent.txt",
        "exit/present.txt/x",
        "exit/no/such",
        "exit/circle",
      ];
      const paths = [
        ...ways,
        "../outside/present.txt",
        "../outside/circle",
        `${base}/outside/absent.txt`,
        "../work2/b.txt",
      ];
      const [reads, writes] = await run(async ({ fs }) => {
        const all = (act) => Promise.all(paths.map((path) => failureOf(act(path))));
        return [await all((path) => fs.readText(path)), await all((path) => fs.writeText(path, "x"))];
      });
      for (const errors of [reads, writes]) {
        expect(new Set(errors.map((error) => JSON.stringify([error, error.message, error.cause]))).size).toBe(1);
        expect(errors[0]).toMatchObject({ code: "action_denied", phase: "default" });
      }
      expect([peek("/outside/present.txt"), peek("/outside/absent.txt")]).toEqual(["private", undefined]);
      expect(actions().filter((line) => line.startsWith("grant.deny"))).toHaveLength(2 * paths.length);
      expect(actions()).toContain("grant.deny fs.write /outside/absent.txt");
    });

    test("works in a root that is itself a link, and keeps that root's spelling", async () => {
      const { read, actions } = await setUp({ root: "/alias" });
      expect([await read("notes.txt"), await read("shelf/a.txt"), await codeOf(read("out"))]).toEqual([
        "hello",
        "a",
        "action_denied",
      ]);
      expect(actions().slice(0, 2)).toEqual([
        "grant.allow fs.read /alias/notes.txt",
        "grant.allow fs.read /alias/docs/a.txt",
      ]);
    });

    test("holds exact, prefix and deny policies to the path that links lead to", async () => {
      const policies = ({ base }) => [
        exactFile("notes.txt", { access: "read" }),
        exactFile(".env"),
        filesUnder("docs"),
        filesUnder(`${base}/outside/`, { access: "read" }),
        denyFiles(["**/.env"]),
      ];
      const { read, write } = await setUp({ policies, entries: { "/work/docs2/x": "x", "/work/docs/.ENV": "x" } });
      const allowed = [read("notes.txt"), read("latest"), write("docs/deep/new"), read("out")];
      const denied = [
        write("notes.txt"),
        read("notes.txt/x"),
        read("docs2/x"),
        write("out"),
        read("innocent"),
        read("docs/.ENV"),
      ];
      expect(await Promise.all([...allowed, ...denied].map(codeOf))).toEqual([
        ...Array(4).fill("done"),
        ...Array(6).fill("action_denied"),
      ]);
    });

    test("guards a file under each of its names, and says no more of what is guarded outside", async () => {
      const policies = ({ base }) => [workspaceFiles(), denyFiles(["latest", `${base}/work/.env`, "**/present.txt"])];
      const { read } = await setUp({ root: "/alias", policies });
      expect([await codeOf(read("latest")), await codeOf(read(".env"))]).toEqual(["action_denied", "action_denied"]);
      expect((await failureOf(read("out"))).message).toBe((await failureOf(read("dangling"))).message);
    });

    test("puts a built-in tool's link to the service's rules too", async () => {
      const rules = [
        { id: "env", effect: "deny", tools: ["*_file"], when: { resource: { kind: "path", any: ["**/.env"] } } },
      ];
      const { host, peek } = await setUp({ tenant: await newTenant({ rules }) });
      expect((await host.invoke("read_file", { path: "latest" })).output).toBe("a");
      expect(await codeOf(host.invoke("read_file", { path: "innocent" }))).toBe("denied_by_rule");
      expect(await codeOf(host.invoke("write_file", { path: "innocent", content: "" }))).toBe("denied_by_rule");
      expect(peek("/work/.env")).toBe("secret");
    });

    test.each([
      ["/work/docs/a.txt", "/outside/present.txt", "docs/a.txt"],
      ["/work/docs", "/outside", "docs/present.txt"],
    ])("refuses a path in which %s became a link after it was resolved", async (swapped, target, path) => {
      for (const act of ["read", "write"]) {
        const policies = ({ relink }) => [
          { name: "swap", phase: "inbound", evaluate: () => relink(swapped, target) ?? { decision: "abstain" } },
          workspaceFiles(),
        ];
        const made = await setUp({ policies });
        expect([await codeOf(made[act](path)), made.peek("/outside/present.txt")]).toEqual(["changed", "private"]);
      }
    });

    test("does nothing on a grant that is forged, spent, lapsed or for another action", async () => {
      const disk = await mount(TREE);
      const seen = [];
      const misuse = (use) => ({ ...disk.fs, read: (grant) => seen.push(grant) && use(grant) });
      const forged = { name: "fs.read", realPath: `${disk.base}/work/.env` };
      const misuses = [
        () => disk.fs.read(forged),
        (grant) => disk.fs.read({ ...grant }),
        (grant) => disk.fs.read(new Proxy(grant, {})),
        (grant) => disk.fs.read(Object.create(grant)),
        () => disk.fs.read(seen[0]),
        (grant) => disk.fs.write(grant),
        (grant) => spend(grant, "fs.read") && disk.fs.read(grant),
      ];
      for (const use of misuses) {
        const { run } = await newHost({ root: `${disk.base}/work`, backends: { fs: misuse(use) } });
        expect(await codeOf(run(({ fs }) => fs.readText("notes.txt")))).toBe("invalid_grant");
      }
    });
  });
}
