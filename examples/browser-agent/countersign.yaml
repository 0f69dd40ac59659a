capabilities: [page.write, mail.send]

tools:
  - name: page.draft
    description: Put a draft into the page's form. It runs in the page.
    inputSchema: &message
      type: object
      required: [to, text]
      properties:
        to: { type: string }
        text: { type: string, maxLength: 2000 }
    capabilities: [page.write]
    effect: write

  - name: mail.send
    description: Send a message. It runs on the backend.
    inputSchema: *message
    capabilities: [mail.send]
    effect: write
    resources: [{ kind: email, from: /to }]

policy:
  rules:
    - { id: tools, effect: allow, tools: [page.draft, mail.send] }
    - { id: sending, effect: confirm, tools: [mail.send], message: Mail goes out only with a yes. }

# `countersign prove` shows that no call at all breaks these. They are not published.
invariants:
  - { id: mail-needs-a-yes, when: { capability: [mail.send] }, never: [allow] }
