# A coding agent. Open its sessions with a workspace: relative patterns, such as "**", start at its root.

tools:
  - name: read_file
    description: Read a file.
    inputSchema: { type: object, required: [path], properties: { path: { type: string } } }
    capabilities: [fs.read]
    effect: read
    resources: [{ kind: path, from: /path, access: read }]
    output: [private]

  - name: write_file
    description: Create or replace a file.
    inputSchema:
      type: object
      required: [path, content]
      properties: { path: { type: string }, content: { type: string } }
    capabilities: [fs.write]
    effect: write
    resources: [{ kind: path, from: /path, access: write }]

  - name: shell
    description: Run a Bash command line, in a new shell.
    inputSchema: { type: object, required: [command], properties: { command: { type: string } } }
    capabilities: [process.spawn]
    effect: write
    resources: [{ kind: command, from: /command }]
    output:
      - private
      - label: untrusted
        when:
          resource:
            kind: command
            any: [curl, wget, nc, ssh, scp, rsync, gh, git ** clone, git ** fetch, git ** pull]

  - name: fetch
    description: Read a web page.
    inputSchema: { type: object, required: [url], properties: { url: { type: string } } }
    capabilities: [network.fetch]
    effect: read
    resources: [{ kind: url, from: /url }]
    output: [untrusted]

policy:
  rules:
    # A confirm only restricts, so whatever may ask has to be allowed first.
    - id: tools
      effect: allow
      tools: [read_file, write_file, shell, fetch]

    - id: other-commands
      effect: confirm
      tools: [shell]
      when: &not-known-safe
        any:
          # Whatever is not listed. Not find (-exec, -delete), sed, sort (-o), rg (--pre) or npm test: they run or write.
          - resource:
              kind: command
              any: ["**"]
              except: [cd, pwd, ls, echo, cat, head, tail, wc, grep, git status, git diff, git log]
          # Options with which a listed command writes a file, runs a program, or reads files that it does not name.
          - resource:
              kind: command
              any: [git ** --ou*, git ** --ext*, git ** --no-i*, grep ** -*r*, grep ** -*R*, grep ** -*d*]
          # Bash opens a connection for a redirection to one of these.
          - resource: { kind: path, any: [/dev/tcp/**, /dev/udp/**] }
          # A here-string, or a here-document with no quotes, can print a secret from the environment.
          - expr: args.?command.orValue("").matches(r'(?s)<(<<|\\\n|<-?[ \t]*[^ \t\x27"]).*\$')
      message: This command is not known to be safe.

    - id: secret-files
      effect: deny
      tools: [read_file, write_file, shell] # For a shell, a path is a redirection.
      when:
        resource: &secrets
          kind: path
          any:
            - "**/.env"
            - "**/.env.*"
            - "**/.env-*"
            - "**/.envrc"
            - "**/*.env"
            - "**/.netrc"
            - "**/.npmrc"
            - "**/.git-credentials"
            - "**/*.pem"
            - "**/*.key"
            - "**/*.p12"
            - "**/*.pfx"
            - "**/id_rsa"
            - "**/id_dsa"
            - "**/id_ecdsa"
            - "**/id_ed25519"
            - "**/.ssh/**"
            - "**/.aws/**"
            - /proc/**/environ
          except: ["**/.env.example"]
      on_opaque: deny
      message: Secrets and keys are off limits. Ask the user for what you need.

    - id: secret-operands
      effect: deny
      tools: [shell]
      when: { resource: { <<: *secrets, kind: operand } }
      # What only might name a secret, such as `ls src/*` or `cat $FILE`, asks each time. `on_opaque: deny` refuses it.
      message: Secrets and keys are off limits. Ask the user for what you need.

    # But nobody is asked if the line also spells a secret's name, as in `cat ~/.ssh/config` or `cat .e*`.
    - id: likely-secrets
      effect: deny
      tools: [shell]
      when:
        all:
          - resource: { <<: *secrets, kind: operand }
          - expr: args.command.matches(r'\.(e|en|env|envrc|netrc|npmrc|git-credentials|pem|key|p12|pfx|ssh|aws)\b|\bid_')
      on_opaque: deny
      message: Secrets and keys are off limits. Ask the user for what you need.

    - id: writes-outside
      effect: deny
      tools: [write_file, shell]
      when: { resource: { kind: path, access: write, any: ["/**"], except: ["**"] } }
      on_opaque: deny
      message: Write only inside the workspace.

    - id: reads-outside
      effect: confirm
      tools: [read_file, shell]
      when:
        any:
          - resource: { kind: path, any: ["/**"], except: ["**"] }
          - resource: { kind: operand, any: ["/**"], except: ["**"] }
      message: This reaches outside the workspace.

    # A repository's settings can make `git status` run any program, and a file called HEAD makes a folder a repository.
    - id: git-settings
      effect: confirm
      tools: [write_file, shell]
      when: { resource: { kind: path, access: write, any: ["**/.git/**", "**/HEAD"] } }
      message: This changes how git behaves.

    - id: other-sites
      effect: confirm
      tools: [fetch]
      when: { resource: { kind: url, any: ["**"], except: ["https://developer.mozilla.org", "https://nodejs.org"] } }
      message: This site is not on the list.

    # A URL can carry data out, and so can any program that is not known to be safe.
    - id: nothing-goes-out
      effect: deny
      tools: [fetch, shell]
      when:
        all:
          - influence: [private]
          - influence: [untrusted]
          - any: [{ capability: [network.fetch] }, *not-known-safe]
      on_opaque: deny
      message: This session has seen both private data and untrusted content, so nothing may leave it. Start a new one.
