# Every release must accept this file, and decide by it alike. Add to it only what the oldest release knows.
capabilities: [payment.send]
tools:
  - &payment
    name: payments.transfer
    description: Send money to an account.
    inputSchema:
      type: object
      required: [to, amount]
      properties: { to: { type: string }, amount: { type: number, exclusiveMinimum: 0 }, memo: { type: string } }
    capabilities: [payment.send]
    effect: write
    secret: [/memo]
  - { <<: *payment, name: payments.refund }
  - { <<: *payment, name: payments.payout }
  - { <<: *payment, name: payments.wire }
  - { name: payments.balance, inputSchema: { type: object }, capabilities: [data.read], effect: read }
policy:
  authorization_ttl: 10m
  counters:
    - {
        id: spend,
        tools: [payments.transfer],
        amount: args.amount,
        per: subject,
        window: 24h,
        release_on_failure: true,
      }
    - { id: paid, tools: [payments.transfer], per: session, counts: successes }
    - { id: payee, tools: [payments.transfer], key: args.to, per: subject }
  rules:
    - { id: payments, effect: allow, tools: ["payments.*"] }
    - {
        id: large,
        effect: confirm,
        tools: [payments.transfer, payments.refund, payments.payout],
        when: { expr: args.amount > 100 },
      }
    - { id: two-people, effect: confirm, tools: [payments.wire], approval: { count: 2 } }
    - { id: cap, effect: deny, tools: [payments.transfer], when: { counter: { id: spend, above: 2000 } } }
    - { id: once, effect: deny, tools: [payments.transfer], when: { counter: { id: payee, above: 1 } } }
    - { id: weak-sign-in, effect: deny, tools: ["payments.*"], when: { assurance: [low] } }
