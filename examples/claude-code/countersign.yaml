# Claude Code's built-in tools, for `countersign hook claude-code`. Relative patterns, such as "**", start at the
# project's directory. Each tool is `open` and lists only what the rules read, so a new optional argument does no harm.

capabilities: [conversation]

tools:
  - name: Bash
    description: Run a Bash command line.
    inputSchema: { type: object, required: [command], properties: { command: { type: string } } }
    open: true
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

  - name: Read
    description: Read a file.
    inputSchema: { type: object, required: [file_path], properties: { file_path: { type: string } } }
    open: true
    capabilities: [fs.read]
    effect: read
    resources: [{ kind: path, from: /file_path, access: read }]
    output: [private]

  - &write
    name: Write
    description: Create or replace a file.
    inputSchema: { type: object, required: [file_path], properties: { file_path: { type: string } } }
    open: true
    capabilities: [fs.write]
    effect: write
    resources: [{ kind: path, from: /file_path, access: write }]
  - { <<: *write, name: Edit, description: Replace text in a file. }
  - { <<: *write, name: MultiEdit, description: Replace several texts in a file. }

  - name: NotebookEdit
    description: Change a cell of a notebook.
    inputSchema: { type: object, required: [notebook_path], properties: { notebook_path: { type: string } } }
    open: true
    capabilities: [fs.write]
    effect: write
    resources: [{ kind: path, from: /notebook_path, access: write }]

  - name: Glob
    description: Find files by name.
    inputSchema:
      type: object
      required: [pattern]
      properties: { pattern: { type: string }, path: { type: string } }
    open: true
    capabilities: [fs.list]
    effect: read
    resources: [{ kind: path, from: /path, access: read, default: . }]

  - name: Grep
    description: Search the contents of files.
    inputSchema:
      type: object
      required: [pattern]
      properties: { pattern: { type: string }, path: { type: string }, glob: { type: string } }
    open: true
    capabilities: [fs.read]
    effect: read
    resources: [{ kind: path, from: /path, access: read, default: . }]
    output: [private]

  - name: WebFetch
    description: Read a web page.
    inputSchema: { type: object, required: [url], properties: { url: { type: string } } }
    open: true
    capabilities: [network.fetch]
    effect: read
    resources: [{ kind: url, from: /url }]
    output: [untrusted]

  - name: WebSearch
    description: Search the web.
    inputSchema: { type: object, required: [query], properties: { query: { type: string } } }
    open: true
    capabilities: [network.fetch]
    effect: read
    output: [untrusted]

  # Each of a subagent's own calls comes to the hook, in the same session.
  - &agent
    name: Agent
    description: Start a subagent.
    inputSchema: { type: object }
    open: true
    capabilities: [agent.spawn]
    effect: read
  - { <<: *agent, name: Task }

  # These touch nothing outside the conversation.
  - &inner
    name: TodoWrite
    description: Keep a list of things to do.
    inputSchema: { type: object }
    open: true
    capabilities: [conversation]
    effect: read
  - { <<: *inner, name: TaskCreate, description: Add a task to the list. }
  - { <<: *inner, name: TaskUpdate, description: Change a task on the list. }
  - { <<: *inner, name: TaskGet, description: Read a task on the list. }
  - { <<: *inner, name: TaskList, description: Read the list of tasks. }
  - { <<: *inner, name: TaskOutput, description: Read what a background task has printed. }
  - { <<: *inner, name: TaskStop, description: Stop a background task. }
  - { <<: *inner, name: AskUserQuestion, description: Ask the user a question. }
  - { <<: *inner, name: EnterPlanMode, description: Start planning. }
  - { <<: *inner, name: ExitPlanMode, description: Offer the user a plan. }
  - { <<: *inner, name: ToolSearch, description: Look up a tool. }

policy:
  rules:
    # A confirm only restricts, so whatever may ask has to be allowed first.
    - id: tools
      effect: allow
      tools: "*"

    - id: other-commands
      effect: confirm
      tools: [Bash]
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
      tools: &files [Bash, Read, Write, Edit, MultiEdit, NotebookEdit, Glob, Grep] # For Bash, a path is a redirection.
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
            - "**/.claude/.credentials.json"
            # Countersign's keys, in whichever data folder, and the usual places of that folder and of the hook's notes.
            - "**/credentials.json"
            - "**/secrets.json"
            - "**/.local/state/countersign*/**"
            - "**/Library/Application Support/countersign*/**"
            - "**/AppData/Local/countersign*/**"
            - "**/countersign-hook/**"
          except: ["**/.env.example"]
      on_opaque: deny
      message: Secrets and keys are off limits. Ask the user for what you need.

    - id: secret-operands
      effect: deny
      tools: [Bash]
      when: { resource: { <<: *secrets, kind: operand } }
      # What only might name a secret, such as `ls src/*` or `cat $FILE`, asks each time. `on_opaque: deny` refuses it.
      message: Secrets and keys are off limits. Ask the user for what you need.

    # But nobody is asked if the line also spells a secret's name, as in `cat ~/.ssh/config` or `cat .e*`.
    - id: likely-secrets
      effect: deny
      tools: [Bash]
      when:
        all:
          - resource: { <<: *secrets, kind: operand }
          - expr: args.command.matches(r'\.(e|en|env|envrc|netrc|npmrc|git-credentials|pem|key|p12|pfx|ssh|aws)\b|\bid_')
      on_opaque: deny
      message: Secrets and keys are off limits. Ask the user for what you need.

    - id: secret-searches
      effect: deny
      tools: [Grep]
      when:
        expr: args.?glob.orValue("").matches(r'(?i)\.(e|en|env|envrc|netrc|npmrc|pem|key|p12|pfx)\b|\bid_|credentials|secrets\.json')
      message: Secrets and keys are off limits. Ask the user for what you need.

    # On this machine the command line finds the approver's key by itself, so the agent could answer its own calls.
    - id: own-approvals
      effect: deny
      tools: [Bash]
      when:
        any:
          - expr: >-
              args.command.matches(r'(?i)(countersign(@\S+)?|cli/main\.js)\W*\s(approvals|grants|keys|tenants|webhooks|apply|serve|hook|mcp)\b')
          - expr: args.command.matches(r'(?i)COUNTERSIGN_KEY|(state|support|local|home)\W+countersign|countersign-hook')
      message: Only the user may operate Countersign. Ask them.

    - id: own-settings
      effect: deny
      tools: &writers [Bash, Write, Edit, MultiEdit, NotebookEdit]
      when:
        resource:
          kind: path
          access: write
          any:
            - "**/.claude/settings*.json"
            - "**/.claude.json"
            - "**/managed-settings.json"
            - "**/countersign.yaml"
            - "**/node_modules/countersign/**"
      message: Only the user may change the hook, its settings or its policy. Ask them.

    - id: own-settings-in-commands
      effect: deny
      tools: [Bash]
      when:
        all:
          - *not-known-safe
          - expr: args.command.matches(r'(?i)\.claude(\.json|/settings|/?(\s|$))|managed-settings|countersign\.yaml')
      on_opaque: deny
      message: Only the user may change the hook, its settings or its policy. Ask them.

    # Agents, skills, commands and servers can bring hooks and programs of their own.
    - id: extensions
      effect: confirm
      tools: *writers
      when:
        resource:
          kind: path
          access: write
          any:
            [
              "**/.claude/agents/**",
              "**/.claude/skills/**",
              "**/.claude/commands/**",
              "**/.claude/hooks/**",
              "**/.mcp.json",
            ]
      message: This changes what Claude Code runs.

    - id: writes-outside
      effect: deny
      tools: *writers
      when:
        resource:
          kind: path
          access: write
          any: ["/**"]
          # Claude Code keeps its plans and its memory in the user's home.
          except: &own-files ["**", "/**/.claude/plans/*.md", "/**/.claude/projects/*/memory/**"]
      on_opaque: deny
      message: Write only inside the workspace.

    - id: reads-outside
      effect: confirm
      tools: [Bash, Read, Glob, Grep]
      when:
        any:
          - resource: { kind: path, any: ["/**"], except: *own-files }
          - resource: { kind: operand, any: ["/**"], except: ["**"] }
      message: This reaches outside the workspace.

    - id: globs-outside
      effect: confirm
      tools: [Glob]
      when:
        expr: args.pattern.matches(r'(^|[{,])([/\\~]|[A-Za-z]:)|\.\.')
      message: This may reach outside the workspace.

    # A repository's settings can make `git status` run any program, and a file called HEAD makes a folder a repository.
    - id: git-settings
      effect: confirm
      tools: *writers
      when: { resource: { kind: path, access: write, any: ["**/.git/**", "**/HEAD"] } }
      message: This changes how git behaves.

    - id: other-sites
      effect: confirm
      tools: [WebFetch]
      when: { resource: { kind: url, any: ["**"], except: ["https://developer.mozilla.org", "https://nodejs.org"] } }
      message: This site is not on the list.

    # A URL can carry data out, and so can any program that is not known to be safe.
    - id: way-out
      effect: confirm
      tools: [Bash, WebFetch, WebSearch]
      when:
        all:
          - influence: [private]
          - influence: [untrusted]
          - any: [{ capability: [network.fetch] }, *not-known-safe]
      approval: { each_time: true }
      message: This session has seen both private data and untrusted content, and this call could carry data out.
