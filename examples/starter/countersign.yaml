# The tools that an agent may propose, and the rules that decide each call.
# Publish a change with: countersign apply countersign.yaml

# Your own capabilities, beside built-in ones such as data.read and fs.write.
capabilities: [payment.send]

tools:
  - name: payments.balance
    description: Read the balance of an account.
    inputSchema: # The tool's own JSON Schema. A key that it does not name is refused.
      type: object
      required: [account]
      properties:
        account: { type: string }
    capabilities: [data.read]
    effect: read # read, write or destructive

  - name: payments.transfer
    description: Send money to an account.
    inputSchema:
      type: object
      required: [to, amount]
      properties:
        to: { type: string }
        amount: { type: number, exclusiveMinimum: 0 }
        memo: { type: string }
    capabilities: [payment.send]
    effect: write
    risk: high

invariants:
  - { id: no-millions, tools: ["*.transfer"], when: { expr: args.amount >= 1e6 }, never: [allow, confirm] } # See `prove`

policy:
  # In any order: a deny denies, a call that no rule allows is denied, and a confirm makes an allowed call wait for a yes.
  rules:
    - { id: payments, effect: allow, tools: ["payments.*"] }

    - id: large-transfer
      effect: confirm
      tools: [payments.transfer]
      when: { expr: args.amount > 100 } # A CEL expression
      message: Transfers over 100 need a yes. # Shown to the model and the approver

    - id: transfer-cap
      effect: deny
      tools: [payments.transfer]
      when: { expr: args.amount > 10000 }
      message: Transfers over 10,000 are never made by an agent.
