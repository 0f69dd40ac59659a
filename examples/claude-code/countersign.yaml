# Claude Code's built-in tools, for `countersign hook claude-code`. Relative patterns, such as "**", start at the
# project's directory. Each tool is `open` and lists only what the rules read, so a new optional argument does no harm.

capabilities:
  - conversation # Touches nothing outside the conversation.
  - code.run # Runs code that no rule can read.
  - skill.run # Loads a skill, which may run commands of its own as it loads.
  - agent.message # Writes to another agent, which may be in another session or on another machine.
  - network.send # Uploads text or files.

tools:
  - &bash
    name: Bash
    inputSchema: { type: object, required: [command], properties: { command: { type: string } } }
    open: true
    capabilities: [process.spawn]
    effect: write
    incidental: [/description]
    resources: [{ kind: command, from: /command, analyze: true }]
    output:
      - private
      - label: untrusted
        when:
          resource:
            kind: command
            any: [curl, wget, nc, ssh, scp, rsync, gh, git ** clone, git ** fetch, git ** pull]
  # Follows the output of a Bash line, or else a WebSocket.
  - <<: *bash
    name: Monitor
    inputSchema: { type: object, properties: { command: { type: string }, ws: { type: object } } }
    resources:
      - { kind: command, from: /command, analyze: true, optional: true }
      - { kind: url, from: /ws/url, optional: true }
    output: &both [private, untrusted]
  # Its line is read as if it were Bash, which is good only for finding the names of secrets.
  - <<: *bash
    name: PowerShell
    capabilities: [process.spawn, code.run]
    resources: [{ kind: command, from: /command }]
    output: *both

  - &read
    name: Read
    inputSchema: &file { type: object, required: [file_path], properties: { file_path: { type: string } } }
    open: true
    capabilities: [fs.read]
    effect: read
    resources: [{ kind: path, from: /file_path, access: read }]
    output: [private]
  - &write
    name: Write
    inputSchema: *file
    open: true
    capabilities: [fs.write]
    effect: write
    resources: [{ kind: path, from: /file_path, access: write }]
  - { <<: *write, name: Edit }
  - { <<: *write, name: MultiEdit }
  - <<: *write
    name: NotebookEdit
    inputSchema: &notebook { type: object, required: [notebook_path], properties: { notebook_path: { type: string } } }
    resources: [{ kind: path, from: /notebook_path, access: write }]
  - <<: *read
    name: NotebookRead
    inputSchema: *notebook
    resources: [{ kind: path, from: /notebook_path, access: read }]
  - <<: *read
    name: LSP
    inputSchema: { type: object, properties: { filePath: { type: string } } }
    resources: [{ kind: path, from: /filePath, access: read, default: . }]
  - &search
    <<: *read
    name: Grep
    inputSchema:
      type: object
      required: [pattern]
      properties: { pattern: { type: string }, path: { type: string }, glob: { type: string } }
    resources: [{ kind: path, from: /path, access: read, default: . }]
  - &list { <<: *search, name: Glob, capabilities: [fs.list], output: [] }
  - { <<: *list, name: LS, inputSchema: { type: object, properties: { path: { type: string } } } }

  - &fetch
    name: WebSearch
    inputSchema: { type: object }
    open: true
    capabilities: [network.fetch]
    effect: read
    output: [untrusted]
  - <<: *fetch
    name: WebFetch
    inputSchema: { type: object, required: [url], properties: { url: { type: string } } }
    incidental: [/prompt] # What to look for in the page. The site never sees it.
    resources: [{ kind: url, from: /url }]
  - &resource
    <<: *fetch
    name: ReadMcpResourceTool
    inputSchema: { type: object, required: [server], properties: { server: { type: string } } }
    capabilities: [network.fetch, data.read]
    resources: [{ kind: mcp-server, from: /server }]
    output: *both
  - { <<: *resource, name: ReadMcpResourceDirTool }

  - &inner { name: TodoWrite, inputSchema: { type: object }, open: true, capabilities: [conversation], effect: read }
  - { <<: *inner, name: TodoRead }
  - { <<: *inner, name: TaskCreate }
  - { <<: *inner, name: TaskUpdate }
  - { <<: *inner, name: TaskGet }
  - { <<: *inner, name: TaskList }
  - { <<: *inner, name: TaskOutput }
  - { <<: *inner, name: TaskStop }
  - { <<: *inner, name: BashOutput }
  - { <<: *inner, name: KillShell }
  - { <<: *inner, name: KillBash }
  - { <<: *inner, name: AskUserQuestion }
  - { <<: *inner, name: EnterPlanMode }
  - { <<: *inner, name: ExitPlanMode }
  - { <<: *inner, name: ToolSearch }
  - { <<: *inner, name: WaitForMcpServers }
  - { <<: *inner, name: RefreshMcpTools }
  - { <<: *inner, name: ListAgents }
  - { <<: *inner, name: SubagentHandback }
  - { <<: *inner, name: TeamCreate }
  - { <<: *inner, name: TeamDelete }
  - { <<: *inner, name: StructuredOutput }
  - { <<: *inner, name: ReportFindings }
  - { <<: *inner, name: ProposeGoal }
  - { <<: *inner, name: ProposeSkills }
  - { <<: *inner, name: OfferChromeSetup }
  - { <<: *inner, name: ShowOnboardingRolePicker }
  - { <<: *inner, name: EndConversation }
  - { <<: *inner, name: ListMcpResourcesTool, output: [untrusted] }
  - { <<: *inner, name: ReadNotifications, output: [untrusted] }

  # Each of a subagent's own calls comes to the hook, in the same session, unless its `isolation` is `remote`.
  - &agent
    name: Agent
    inputSchema: { type: object, properties: { isolation: { type: string } } }
    open: true
    capabilities: [agent.spawn]
    effect: read
    incidental: [/description]
  - { <<: *agent, name: Task }

  - &act
    name: SendMessage
    inputSchema: { type: object }
    open: true
    capabilities: [agent.message]
    effect: write
    incidental: [/summary]
  - <<: *act
    name: Workflow
    inputSchema: { type: object, properties: { scriptPath: { type: string } } }
    capabilities: [agent.spawn, code.run]
    incidental: [/description, /title]
    resources: [{ kind: path, from: /scriptPath, access: read, optional: true }]
  - { <<: *act, name: REPL, capabilities: [code.run], incidental: [/description], output: *both }
  - <<: *inner
    name: Skill
    inputSchema: { type: object, properties: { skill: { type: string } } }
    capabilities: [skill.run]
    effect: write
    resources: [{ kind: skill, from: /skill }]
  - { <<: *inner, name: SlashCommand, capabilities: [skill.run], effect: write }

  # A new worktree lies in the project, under .claude/worktrees. Leaving one can delete it, with its branch.
  - <<: *write
    name: EnterWorktree
    inputSchema: { type: object, properties: { path: { type: string } } }
    resources: [{ kind: path, from: /path, access: read, optional: true }]
  - <<: *write
    name: ExitWorktree
    inputSchema: { type: object, properties: { action: { type: string } } }
    resources: []

  # A scheduled prompt's calls come to the hook. Those of a remote trigger do not.
  - { <<: *inner, name: CronList, capabilities: [schedule.list] }
  - &cron {
      name: CronCreate,
      inputSchema: { type: object },
      open: true,
      capabilities: [schedule.mutate],
      effect: write,
    }
  - { <<: *cron, name: CronDelete }
  - { <<: *cron, name: ScheduleWakeup, incidental: [/reason] }
  - { <<: *cron, name: RemoteTrigger, capabilities: [schedule.mutate, network.send, code.run], output: *both }

  - &send { name: SendFeedback, inputSchema: { type: object }, open: true, capabilities: [network.send], effect: write }
  - { <<: *send, name: PushNotification }
  - { <<: *send, name: ShareOnboardingGuide }
  - <<: *send
    name: SendUserFile
    inputSchema: { type: object, properties: { files: &texts { type: array, items: { type: string } } } }
    resources: [{ kind: path, from: /files/*, access: read }]
  - <<: *send
    name: Projects
    inputSchema: { type: object, properties: { local_path: { type: string } } }
    resources: [{ kind: path, from: /local_path, access: read, optional: true }]
    output: *both
  - <<: *send
    name: Artifact
    inputSchema:
      type: object
      properties: { file_path: { type: string }, file_paths: *texts, out_dir: { type: string } }
    resources:
      - { kind: path, from: /file_path, access: read, optional: true }
      - { kind: path, from: /file_paths/*, access: read, optional: true }
      - { kind: path, from: /out_dir, access: write, optional: true }
    output: *both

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
                /proc/**/environ,
                # Claude Code's and Countersign's keys, the usual places of its data folder, and the hook's notes.
                "**/.credentials.json", "**/credentials.json", "**/secrets.json", "**/.local/state/countersign*/**",
                /Users/*/Library/Application Support/countersign*/**, /Users/*/AppData/Local/countersign*/**,
                "**/countersign-hook", "**/countersign-hook/**/session"]
              except: ["**/.env.example", "**/.env.sample", "**/.env.template"]
          - resource: { <<: *secrets, kind: operand }
      message: &off-limits Secrets and keys are off limits. Ask the user for what you need.

    # A file tool has no need of a path that cannot be read, such as `~/x`. Only those are opaque to this pattern.
    - id: unclear-files
      effect: deny
      when: { all: [{ capability: [fs.read, fs.write] }, { resource: { kind: path, any: [/~] } }] }
      on_opaque: deny
      message: Give the file by its full path.

    # No resource comes of Grep's `glob`, nor of a path with backslashes, which Bash's parser takes for escapes.
    - id: secret-searches
      effect: deny
      tools: [Grep]
      when:
        expr: args.?glob.orValue("").matches(r'(?i)\.(e|en|env|envrc|netrc|npmrc|pem|key|p12|pfx)\b|\bid_|credentials|secrets\.json')
      message: *off-limits
    - id: secrets-in-powershell
      effect: deny
      tools: [PowerShell]
      when:
        expr: >-
          [".env", ".netrc", ".npmrc", ".git-credentials", ".ssh", ".aws", "id_", ".credentials.json", "credentials.json",
          "secrets.json"].exists(name, args.command.lowerAscii().contains("\\" + name))
      message: *off-limits

    # On this machine the command line finds the approver's key by itself, so the agent could answer its own calls.
    - id: own-approvals
      effect: deny
      when:
        resource:
          kind: command
          any: [countersign, npx countersign*, npx -* countersign*, npm exec countersign*, pnpm countersign,
            pnpm exec countersign, pnpm dlx countersign*, yarn countersign, bunx countersign*,
            node */countersign/dist/cli/main.js, printenv COUNTERSIGN_KEY]
          except: [countersign check, npx countersign check]
      message: Only the user may operate Countersign. Ask them.

    # A program that is not known may write to any of its operands.
    - id: own-settings
      effect: deny
      when:
        any:
          - resource:
              kind: operand
              any: &settings ["**/.claude", "**/.claude/settings*.json", "**/.claude.json", "**/managed-settings.json",
                "**/countersign.yaml"]
          - resource: { kind: path, access: write, any: *settings }
          - resource: { kind: path, access: write, any: ["**/node_modules/countersign/**"] }
      message: Only the user may change the hook, its settings or its policy. Ask them.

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
            "**/.bash*", "**/.zsh*", "**/.*profile", "**/.mcp.json", "**/.claude/agents/**", "**/.claude/skills/**",
            "**/.claude/commands/**", "**/.claude/hooks/**"]
      approval: { each_time: true }
      message: This changes what other programs run or read.

    - id: writes-outside
      effect: confirm
      when:
        resource:
          kind: path
          access: write
          any: ["/**"]
          # The workspace, Claude Code's plans and memory, and its sandbox's $TMPDIR. The hook adds the conversation's
          # own scratch folder and saved output to the workspace.
          except: &own-files ["**", /**/.claude/plans/*.md, /**/.claude/projects/*/memory/**, /tmp/claude/**,
            /private/tmp/claude/**]
      message: This writes outside the workspace.

    - id: reads-outside
      effect: confirm
      when:
        any:
          - resource: { kind: path, access: read, any: ["/**"], except: *own-files }
          - resource: { kind: operand, any: ["/**"], except: *own-files }
      message: &outside This reaches outside the workspace.
    - id: globs-outside
      effect: confirm
      tools: [Glob]
      when: { expr: 'args.pattern.matches(r"(^|[{,])([/\\~]|[A-Za-z]:)|\.\.")' }
      message: *outside

    - id: other-sites
      effect: confirm
      when: { resource: { kind: url, any: ["**"], except: ["https://developer.mozilla.org", "https://nodejs.org"] } }
      message: This site is not on the list.

    - id: unreadable
      effect: confirm
      when:
        any:
          - capability: [code.run, network.send]
          - all: [{ capability: [agent.spawn] }, { expr: 'args.?isolation.orValue("") == "remote"' }]
      approval: { each_time: true }
      message: No rule can tell what this runs or sends.

    - id: other-actions
      effect: confirm
      tools: [Skill, SlashCommand, CronCreate, ExitWorktree, "ReadMcp*"]
      message: This can run, delete or read something that the call does not name.

    # A URL can carry data out, and so can any program that is not known. Bash connects for a redirection to /dev/tcp.
    - id: way-out
      effect: confirm
      when:
        all:
          - influence: [private]
          - influence: [untrusted]
          - any:
              - *unknown-command
              - resource: { kind: url, any: ["**"] }
              - resource: { kind: mcp-server, any: ["*"] }
              - resource: { kind: path, any: [/dev/tcp/**, /dev/udp/**] }
      approval: { per_influence: true }
      message: &tainted This session has seen both private data and untrusted content, and this call could carry data out.
    - id: messages-out
      effect: confirm
      when: { all: [{ capability: [agent.message] }, { influence: [private] }, { influence: [untrusted] }] }
      approval: { per_influence: true }
      message: *tainted

# `countersign prove` shows that no call at all breaks these. They are not published.
invariants:
  - id: file-tools-never-touch-env
    when:
      all:
        - capability: [fs.read, fs.write]
        - &env { resource: { kind: path, any: ["**/.env", "**/.env.local"] } }
    never: [allow, confirm]
  - { id: nothing-reads-env-unasked, when: *env, never: [allow] }
  - id: hook-settings-stay
    when: { resource: { kind: path, access: write, any: ["**/.claude/settings.json"] } }
    never: [allow, confirm]
  - { id: unreadable-code-needs-a-yes, when: { capability: [code.run] }, never: [allow] }
