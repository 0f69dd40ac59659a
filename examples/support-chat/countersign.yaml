# A support agent that refunds orders. Amounts are in one currency.

capabilities: [payment.refund]

tools:
  - name: refund
    description: Refund part or all of the customer's last order.
    inputSchema:
      type: object
      required: [amount]
      properties:
        amount: { type: number, exclusiveMinimum: 0 }
    capabilities: [payment.refund]
    effect: write

policy:
  counters:
    - { id: refunded, tools: [refund], amount: args.amount, per: tenant, window: 24h }

  rules:
    - { id: refunds, effect: allow, tools: [refund] }

    - id: middling
      effect: confirm
      tools: [refund]
      when: { expr: args.amount > 50 && args.amount <= 500 }
      approval: { from: subject }
      message: A refund over 50 needs the customer's yes.

    - id: large
      effect: confirm
      tools: [refund]
      when: { expr: args.amount > 500 }
      approval: { from: { groups: [managers] }, editable: [/amount], ttl: 24h }
      message: A refund over 500 needs a manager.

    - id: budget
      effect: deny
      tools: [refund]
      when: { counter: { id: refunded, above: 2000 } }
      message: This would pass the company's budget of 2,000 in 24 hours.

# `countersign prove` shows that no call at all breaks these. They are not published.
invariants:
  - { id: over-50-needs-a-yes, when: { expr: args.amount > 50 }, never: [allow] }
  - { id: within-budget, when: { counter: { id: refunded, above: 2000 } }, never: [allow, confirm] }
