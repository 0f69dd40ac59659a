/** Programs that run code, install it or use the network. None has an access: the table only shapes their grants. */
import { isLiteral } from "../../glob.ts";
import { literal } from "../words.ts";
import { derived, each, lists, type Program, type Programs, spelled, spelling, type Usage } from "./program.ts";

const PROJECT = { open: true, code: "project" } as const satisfies Program;
const TASKS = { ...PROJECT, verbs: true } as const satisfies Program;
const INTERPRETER = {
  open: true,
  stops: true,
  code: "any",
  rehearses: "-c -h -l -v --check --help --version",
} as const satisfies Program;
const NEVER = { open: true, offer: "never" } as const satisfies Program;
const QUERY = { open: true, verbs: true } as const satisfies Program;

/** A plain word after a subcommand may be a further one, as in `npm audit fix`. */
const SUBCOMMAND: Program = { ...QUERY, check: spelled((text) => /^[a-z][a-z-]*$/.test(text)) };

/** Each package is spelled, and so is any option that may say where it comes from or goes. */
const INSTALL: Program = {
  flags:
    "-D -q -U -v -y --dev --frozen-lockfile --ignore-scripts --legacy-peer-deps --locked --no-audit --no-cache-dir " +
    "--no-deps --no-fund --quiet --save --save-dev --silent --upgrade --verbose --yes",
  check: spelled(),
};

/** A tool with these subcommands, and others that are judged by their names. */
function tool(subcommands: Programs = {}): Program {
  const queries = each("describe diff explain info inspect list logs ls ps search show status tree view why", QUERY);
  return { subcommands: { ...queries, ...subcommands }, otherwise: SUBCOMMAND };
}

/** Python's own options end at a script, at `-c`, or at `-m`, whose module is read as a program. */
const PYTHON: Program = {
  code: "any",
  rehearses: "-h --help",
  parse(words, usage) {
    let at = 0;
    for (; at < words.length; at++) {
      const text = words[at]?.glob ?? "";
      if (/^-[WX]$/.test(text)) at++;
      else if (!/^-([bBEiIOqsSuv]+|[WX].+)$/.test(text)) break;
    }
    const [first, ...rest] = words.slice(at);
    const text = first ? spelling(first) : "";
    if (/^-[bBEiIOqsSuv]*m$/.test(text)) usage.inner = rest;
    else if (/^-[bBEiIOqsSuv]*c$/.test(text)) usage.operands = rest.slice(1);
    else {
      usage.operands = words.slice(at);
      if (first && /^-[A-Za-z]*m/.test(text)) usage.unknown(first);
    }
  },
};

/** Go's options have one dash, and these name a program to run. */
const GO: Program = {
  parse(words, usage) {
    usage.operands = [...words];
    spelled((text) => /^--?(exec|toolexec|vettool)\b/.test(text))(usage);
  },
};

const RUNNER = { runner: true, code: "project" } as const satisfies Program;

const PACKAGE_SCRIPTS: Programs = {
  ...each("run run-script", { ...TASKS, offer: 1, runs: "--script-shell" }),
  ...each("test t start build lint dev", { ...PROJECT, runs: "--script-shell" }),
  ...each("install i add ci update", INSTALL),
  ...each("exec x dlx", RUNNER),
  ...each("config set token login adduser publish unpublish version", NEVER),
};

const STARTS_CONTAINER = each("run exec cp create", NEVER);

const PIP: Program = { ...tool({ install: INSTALL, config: NEVER }), flags: "-q -v" };

/** A URL of another scheme than the web's may be a file. */
function checkUrls(usage: Usage): void {
  for (const word of usage.operands) {
    const text = spelling(word);
    if (/^https?:\/\//i.test(text) || /^[\w.-]+(:\d+)?(\/|$)/.test(text)) continue;
    usage.hazards.add(word);
    usage.use(word, "operand");
  }
  for (const { name, word, value } of usage.options) {
    if (!value || name === "--") continue;
    const text = spelling(value);
    if (lists("-X --request", name) && !lists("GET HEAD", text))
      usage.hazards.add(word).add(word.glob.endsWith(text) ? word : value);
    // A header could carry a file, or a command's output.
    const carries = /^@|%output/.test(text) || !isLiteral(text);
    if (lists("-A -H -w --header --user-agent --write-out", name) && carries) usage.unknown(value);
  }
}

/** A download with no name of its own takes the last one in its URL. */
function savesUrls(usage: Usage): void {
  for (const { file } of usage.operands) {
    const name = file
      ?.replace(/[?#].*/, "")
      .split("/")
      .at(-1);
    usage.use(derived(name?.includes("%") ? undefined : name || "index.html"), "write");
  }
}

export const TOOLS: Programs = {
  python: PYTHON,
  node: { ...INTERPRETER, text: "-e -p --eval --print" },
  ...each("ruby perl", { ...INTERPRETER, text: "-e" }),
  ...each("php lua Rscript java tsx ts-node", INTERPRETER),
  ...each("bash sh zsh dash", {
    stops: true,
    offer: 1,
    code: "project",
    verbs: true,
    runs: "-c",
    check: (usage) => {
      if (/^(-|\/dev\/|\/proc\/)/.test((usage.operands[0] ?? literal("-")).glob)) usage.offered = false;
    },
  }),

  ...each("pytest py.test", {
    ...PROJECT,
    flags: "-q -s -v -x",
    text: "-k -m -W --tb",
    hazards: "--basetemp --pastebin",
  }),
  ...each("jest vitest mocha", { ...PROJECT, text: "-t -g --grep --testNamePattern" }),
  ...each("unittest mypy pylint flake8 sphinx-build eslint prettier rspec phpunit", PROJECT),
  ...each("tsc pyright ruff black isort gofmt rustfmt shellcheck", { open: true }),
  make: {
    ...TASKS,
    hazards: "-E -f --eval --file --makefile",
    check(usage) {
      for (const word of usage.operands)
        if (/^(\.?SHELL\w*|MAKE\w*)[:+?]*=|!=|\$[({]|=.*[\s;|&`]/.test(word.glob)) usage.hazards.add(word);
    },
  },
  cmake: { ...TASKS, runs: "-E -P" },
  ...each("just rake ninja ctest gradle gradlew mvn mvnw tox nox", TASKS),

  ...each("npm pnpm yarn bun", {
    ...tool(PACKAGE_SCRIPTS),
    flags: "-r -s --silent",
    text: "-F --filter",
    values: "-C --prefix --cwd",
  }),
  ...each("npx bunx uvx", { runner: true, flags: "-y --yes --no-install" }),
  pip: PIP,
  uv: tool({
    run: {
      ...RUNNER,
      flags: "-m -q --all-extras --dev --frozen --locked --no-project --no-sync --quiet",
      text: "-p --extra --group --package --python --with",
    },
    pip: PIP,
    tool: tool({ run: { runner: true } }),
    ...each("add sync", INSTALL),
  }),
  ...each("poetry pipenv pdm hatch pipx", tool({ run: RUNNER, ...each("add install", INSTALL) })),
  ...each("conda mamba micromamba", tool({ run: { ...RUNNER, text: "-n --name" }, install: INSTALL })),
  deno: tool(each("run eval", INTERPRETER)),
  bundle: tool({ exec: RUNNER }),
  cargo: tool({ ...each("bench build check clippy run test", { ...PROJECT, runs: "--config" }), install: INSTALL }),
  go: {
    subcommands: {
      ...each("build generate test vet", { ...GO, code: "project" }),
      run: { ...GO, code: "any" },
      get: INSTALL,
      env: NEVER,
      mod: { ...QUERY, offer: 1 },
    },
    otherwise: { ...GO, verbs: true },
  },
  ...each("apt apt-get dnf yum apk", { subcommands: {}, otherwise: INSTALL }),
  ...each("brew gem dotnet terraform helm systemctl", tool({ install: INSTALL })),
  ...each(
    "docker podman",
    tool({
      ...STARTS_CONTAINER,
      ...each("buildx compose container image network system volume", {
        ...tool({ ...STARTS_CONTAINER, down: { ...QUERY, hazards: "-v --rmi --volumes" } }),
        values: "-f --file",
      }),
    }),
  ),
  kubectl: {
    ...tool({ ...each("exec run cp delete apply config", NEVER), get: { ...QUERY, offer: 1 } }),
    text: "-n --context --namespace",
  },
  gh: {
    subcommands: each("alias api auth extension secret", NEVER),
    otherwise: { ...QUERY, offer: 1, text: "-b -t -q --body --jq --search --title", hazards: "--admin" },
  },
  aws: { ...QUERY, offer: 2 },

  curl: {
    operands: ["url"],
    flags:
      "-4 -6 -f -g -i -I -L -N -O -s -S -v --compressed --fail --fail-with-body --head --include --location --no-progress-meter --remote-name --show-error --silent --verbose",
    text: "-A -H -m -w -X --connect-timeout --data-raw --header --max-time --request --retry --user-agent --write-out",
    writes: "-o --output",
    values: "-d -F -T -u --data --data-binary --data-urlencode --form --json --upload-file --user",
    hazards:
      "-d -F -k -T -u --data --data-binary --data-raw --data-urlencode --form --insecure --json --upload-file --user",
    runs: "-K --config",
    check(usage) {
      checkUrls(usage);
      if (usage.has("-O --remote-name")) savesUrls(usage);
    },
  },
  wget: {
    operands: ["url"],
    flags: "-c -q -S --quiet --spider",
    text: "-t -T --timeout --tries",
    writes: "-O --output-document",
    runs: "-e -i --execute --input-file --use-askpass",
    check(usage) {
      checkUrls(usage);
      if (!usage.has("-O --output-document --spider")) savesUrls(usage);
    },
  },
  ...each(
    "az ftp gcloud http mail mongosh mysql nc ncat netcat open psql rclone redis-cli rsync scp sendmail sftp socat sqlite3 ssh telnet xdg-open",
    NEVER,
  ),
  ...each("at crontab doas expect fish ksh osascript parallel powershell pwsh cmd screen su sudo tmux", NEVER),
  // Each takes commands of its own among its options.
  ...each("ed emacs ex gdb less man more nvim vi view vim", NEVER),
};
