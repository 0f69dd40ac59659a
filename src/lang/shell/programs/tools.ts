/** Programs that run code, install it or use the network. None has an access: the table only shapes their grants. */
import { literal } from "../words.ts";
import { each, lists, type Program, type Programs, spelled, spelling, type Usage } from "./program.ts";

const PROJECT = { open: true, code: "project" } as const satisfies Program;
const TASKS = { ...PROJECT, verbs: true } as const satisfies Program;
const INTERPRETER = { open: true, stops: true, code: "any" } as const satisfies Program;
const NEVER = { open: true, offer: "never" } as const satisfies Program;
const SUBCOMMAND = { open: true, verbs: true } as const satisfies Program;

const INSTALL: Program = {
  open: true,
  hazards: "-g -i --break-system-packages --extra-index-url --git --global --index-url --registry --system --user",
  check: spelled(),
};

/** Python's own options end at a script, at `-c`, or at `-m`, whose module is read as a program. */
const PYTHON: Program = {
  code: "any",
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
  ...PROJECT,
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
  ...each("config set token login adduser publish unpublish", NEVER),
};

const PIP: Program = { subcommands: { install: INSTALL, config: NEVER }, otherwise: SUBCOMMAND, flags: "-q -v" };

/** A URL of another scheme than the web's may be a file. */
function checkUrls(usage: Usage): void {
  for (const word of usage.operands) {
    const text = spelling(word);
    if (/^https?:\/\//i.test(text) || /^[\w.-]+(:\d+)?(\/|$)/.test(text)) continue;
    usage.hazards.add(word);
    usage.use(word, "operand");
  }
  for (const { name, word, value } of usage.options) {
    const text = value ? spelling(value) : "";
    if (lists("-X --request", name) && !lists("GET HEAD", text))
      usage.hazards.add(word).add(text === word.glob ? word : (value ?? word));
    if (lists("-H --header -w --write-out", name) && /^@|%output/.test(text)) usage.unknown(value ?? word);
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
  ...each("unittest tox nox mypy pylint flake8 sphinx-build eslint prettier rspec phpunit", PROJECT),
  ...each("tsc pyright ruff black isort gofmt rustfmt shellcheck", { open: true }),
  make: {
    ...TASKS,
    hazards: "-E --eval",
    check(usage) {
      for (const word of usage.operands)
        if (/^(\.?SHELL\w*|MAKE\w*)[:+?]*=|!=|\$[({]|=.*[\s;|&`]/.test(word.glob)) usage.hazards.add(word);
    },
  },
  ...each("just rake ninja cmake ctest gradle gradlew mvn mvnw", TASKS),

  ...each("npm pnpm yarn bun", {
    subcommands: PACKAGE_SCRIPTS,
    otherwise: SUBCOMMAND,
    flags: "-r -s --silent",
    text: "-F --filter",
    values: "-C --prefix --cwd",
  }),
  ...each("npx bunx uvx", { runner: true, flags: "-y --yes --no-install" }),
  pip: PIP,
  uv: {
    subcommands: {
      run: {
        ...RUNNER,
        flags: "-m -q --all-extras --dev --frozen --locked --no-project --no-sync --quiet",
        text: "-p --extra --group --package --python --with",
      },
      pip: PIP,
      tool: { subcommands: { run: { runner: true } }, otherwise: SUBCOMMAND },
      ...each("add sync", INSTALL),
    },
    otherwise: SUBCOMMAND,
  },
  ...each("poetry pipenv pdm hatch pipx", { subcommands: { run: RUNNER }, otherwise: SUBCOMMAND }),
  ...each("conda mamba micromamba", { subcommands: { run: { ...RUNNER, text: "-n --name" } }, otherwise: SUBCOMMAND }),
  deno: { subcommands: each("run eval", INTERPRETER), otherwise: SUBCOMMAND },
  bundle: { subcommands: { exec: RUNNER }, otherwise: SUBCOMMAND },
  cargo: {
    subcommands: { ...each("bench build check clippy run test", { ...PROJECT, runs: "--config" }), install: INSTALL },
    otherwise: SUBCOMMAND,
  },
  go: {
    subcommands: {
      ...each("build generate test vet", GO),
      run: { ...GO, code: "any" },
      get: INSTALL,
      env: NEVER,
      mod: { ...SUBCOMMAND, offer: 1 },
    },
    otherwise: SUBCOMMAND,
  },
  ...each("apt apt-get brew dnf yum apk gem dotnet terraform helm systemctl", {
    subcommands: {},
    otherwise: SUBCOMMAND,
  }),
  ...each("docker podman", {
    subcommands: {
      ...each("run exec cp create", NEVER),
      ...each("buildx compose container image network system volume", {
        subcommands: each("run exec cp create", NEVER),
        otherwise: { ...SUBCOMMAND, hazards: "-v --volumes" },
        values: "-f --file",
      }),
    },
    otherwise: SUBCOMMAND,
  }),
  kubectl: {
    subcommands: { ...each("exec run cp delete apply config", NEVER), get: { ...SUBCOMMAND, offer: 1 } },
    otherwise: SUBCOMMAND,
    text: "-n --context --namespace",
  },
  gh: {
    subcommands: each("alias api auth extension secret", NEVER),
    otherwise: { ...SUBCOMMAND, offer: 1, text: "-b -t -q --body --jq --search --title", hazards: "--admin" },
  },
  aws: { ...SUBCOMMAND, offer: 2 },

  curl: {
    operands: ["url"],
    flags:
      "-4 -6 -f -g -i -I -L -N -s -S -v --compressed --fail --fail-with-body --head --include --location --no-progress-meter --show-error --silent --verbose",
    text: "-A -H -m -w -X --connect-timeout --data-raw --header --max-time --request --retry --user-agent --write-out",
    writes: "-o --output",
    values: "-d -F -T -u --data --data-binary --data-urlencode --form --json --upload-file --user",
    hazards:
      "-d -F -k -T -u --data --data-binary --data-raw --data-urlencode --form --insecure --json --upload-file --user",
    runs: "-K --config",
    check: checkUrls,
  },
  wget: {
    operands: ["url"],
    flags: "-c -q -S --quiet --spider",
    text: "-t -T --timeout --tries",
    writes: "-O --output-document",
    runs: "-e -i --execute --input-file --use-askpass",
    check: checkUrls,
  },
  ...each(
    "az ftp gcloud http mail mongosh mysql nc ncat netcat open psql rclone redis-cli rsync scp sendmail sftp socat sqlite3 ssh telnet xdg-open",
    NEVER,
  ),
  ...each("at crontab doas expect fish ksh osascript parallel powershell pwsh cmd screen su sudo tmux", NEVER),
};
