# An agent that pays invoices, within a daily budget. Amounts are in one currency.

capabilities: [payment.send]

tools:
  - name: invoices.get
    description: Read an invoice.
    inputSchema:
      type: object
      required: [invoice]
      properties:
        # One spelling for each invoice, or "inv-7" could be paid again as "INV-7" and "inv-07".
        invoice: &invoice { type: string, pattern: "^inv-[1-9][0-9]*$" }
    capabilities: [data.read]
    effect: read

  - name: invoices.pay
    description: Pay an invoice, to the account on record for its supplier.
    inputSchema:
      type: object
      required: [invoice, amount]
      properties:
        invoice: *invoice
        amount: { type: number, exclusiveMinimum: 0 }
    capabilities: [payment.send]
    effect: write
    risk: high

policy:
  # Each total includes the call being decided. All are per subject, so a new session resets none.
  counters:
    - id: spent
      tools: [invoices.pay]
      per: subject
      amount: args.amount
      window: 24h
      release_on_failure: true # A payment whose outcome is unknown still counts.
    - id: attempts
      tools: [invoices.pay]
      per: subject
      window: 1m
    - id: paid
      tools: [invoices.pay]
      per: subject
      key: args.invoice
      release_on_failure: true

  rules:
    - id: invoices
      effect: allow
      tools: [invoices.get, invoices.pay]

    - id: large-payment
      effect: confirm
      tools: [invoices.pay]
      when: { expr: args.amount > 200 }
      message: Payments over 200 need a yes.
      examples:
        - { tool: invoices.pay, arguments: { invoice: inv-1, amount: 200 }, matches: false }
        - { tool: invoices.pay, arguments: { invoice: inv-1, amount: 200.01 }, matches: true }

    - id: daily-budget
      effect: deny
      tools: [invoices.pay]
      when: { counter: { id: spent, above: 1000 } }
      message: This would pass the budget of 1,000 in 24 hours.

    - id: rate
      effect: deny
      tools: [invoices.pay]
      when: { counter: { id: attempts, above: 5 } }
      message: At most 5 payments a minute. Wait, and try again.

    - id: once-per-invoice
      effect: deny
      tools: [invoices.pay]
      when: { counter: { id: paid, above: 1 } }
      message: This invoice has been paid, or its payment is under way.

# `countersign prove` shows that no call at all breaks these. They are not published.
invariants:
  - { id: cap, tools: [invoices.pay], when: { expr: args.amount >= 1000.01 }, never: [allow, confirm] }
  - { id: within-budget, tools: [invoices.pay], when: { counter: { id: spent, above: 1000 } }, never: [allow, confirm] }
  - { id: never-twice, tools: [invoices.pay], when: { counter: { id: paid, above: 1 } }, never: [allow, confirm] }
  - { id: large-needs-a-yes, tools: [invoices.pay], when: { expr: args.amount > 200 }, never: [allow] }
