# A coding agent. Open its sessions with a workspace: relative patterns, such as "**", start at its root.

tools:
  - name: read_file
    description: Read a file.
    inputSchema: { type: object, required: [path], properties: { path: &text { type: string } } }
    capabilities: [fs.read]
    effect: read
    resources: [{ kind: path, from: /path, access: read }]
    output: [private]

  - name: write_file
    description: Create or replace a file.
    inputSchema: { type: object, required: [path, content], properties: { path: *text, content: *text } }
    capabilities: [fs.write]
    effect: write
    resources: [{ kind: path, from: /path, access: write }]

  - name: shell
    description: Run a Bash command line, in a new shell.
    inputSchema: { type: object, required: [command], properties: { command: { type: string } } }
    capabilities: [process.spawn]
    effect: write
    resources: [{ kind: command, from: /command, analyze: true }]
    output:
      - private
      - label: untrusted
        when: { resource: { kind: command, any: [curl, wget, nc, ssh, scp, rsync, gh, git ** clone, git ** fetch, git ** pull] } }

  - name: fetch
    description: Read a web page.
    inputSchema: { type: object, required: [url], properties: { url: { type: string } } }
    capabilities: [network.fetch]
    effect: read
    resources: [{ kind: url, from: /url }]
    output: [untrusted]

policy:
  # A rule with no `tools` reaches every tool that has its kind of resource, also those that you add later.
  rules:
    # A confirm only restricts, so whatever may ask has to be allowed first.
    - { id: tools, effect: allow, tools: "*" }

    # A known program in a known form has an access, and the rules below judge its files. Any other command asks.
    - id: other-commands
      effect: confirm
      when: &unknown-command { resource: { kind: command, any: ["**"], access: unknown } }
      message: This command is not known to be safe.

    # What only might name a secret, such as `cat src/*` or `cat $FILE`, asks each time.
    - id: secret-files
      effect: deny
      when:
        any:
          - resource: &secrets
              kind: path
              any: ["**/.env", "**/.env.*", "**/.env-*", "**/.envrc", "**/*.env", "**/.netrc", "**/.npmrc", "**/.pypirc",
                "**/.git-credentials", "**/*.pem", "**/*.key", "**/*.p12", "**/*.pfx", "**/id_rsa", "**/id_dsa",
                "**/id_ecdsa", "**/id_ed25519", "**/.ssh/**", "**/.aws/**", "**/.dev.vars", "**/.pgpass",
                /proc/**/environ]
              except: ["**/.env.example", "**/.env.sample", "**/.env.template"]
          - resource: { <<: *secrets, kind: operand }
      message: Secrets and keys are off limits. Ask the user for what you need.

    # A file tool has no need of a path that cannot be read, such as `~/x`. Only those are opaque to this pattern.
    - id: unclear-files
      effect: deny
      when: { all: [{ capability: [fs.read, fs.write] }, { resource: { kind: path, any: [/~] } }] }
      on_opaque: deny
      message: Give the file by its full path.

    # These make a later `git status`, `git commit` or `ls` run a program, or a search take in a secret. A file called
    # HEAD makes a folder a repository.
    - id: acts-later
      effect: confirm
      when:
        resource:
          kind: path
          access: write
          any: ["**/.git/**", "**/HEAD", "**/.gitconfig", "**/.gitignore", "**/.ignore", "**/.rgignore", "**/.husky/**",
            "**/.githooks/**", "**/.pre-commit-config.yaml", "**/.vscode/**", "**/.bin/**", "**/.venv/**", venv/**,
            "**/.bash*", "**/.zsh*", "**/.*profile"]
      approval: { each_time: true }
      message: This changes what other programs run or read.

    - id: writes-outside
      effect: confirm
      when: { resource: &outside { kind: path, access: write, any: ["/**"], except: ["**"] } }
      message: This writes outside the workspace.

    - id: reads-outside
      effect: confirm
      when:
        any:
          - resource: { <<: *outside, access: read }
          - resource: { kind: operand, any: ["/**"], except: ["**"] }
      message: This reaches outside the workspace.

    - id: other-sites
      effect: confirm
      when: { resource: { kind: url, any: ["**"], except: ["https://developer.mozilla.org", "https://nodejs.org"] } }
      message: This site is not on the list.

    # A URL can carry data out, and so can any program that is not known. Bash connects for a redirection to /dev/tcp.
    - id: nothing-goes-out
      effect: deny
      when:
        all:
          - influence: [private]
          - influence: [untrusted]
          - any:
              - *unknown-command
              - capability: [network.fetch]
              - resource: { kind: path, any: [/dev/tcp/**, /dev/udp/**] }
      on_opaque: deny
      message: This session has seen both private data and untrusted content, so nothing may leave it. Start a new one.

# `countersign prove` shows that no call at all breaks these. They are not published.
invariants:
  - id: file-tools-never-touch-env
    tools: [read_file, write_file]
    when: &env { resource: { kind: path, any: ["**/.env", "**/.env.local"] } }
    never: [allow, confirm]
  - { id: shell-never-reads-env-unasked, tools: [shell], when: *env, never: [allow] }
  - id: writes-outside-need-a-yes
    when: { resource: { kind: path, access: write, any: ["/**"], except: ["**"] } }
    never: [allow]
  - id: no-fetch-once-tainted
    tools: [fetch]
    when: { all: [{ influence: [private] }, { influence: [untrusted] }] }
    never: [allow, confirm]
