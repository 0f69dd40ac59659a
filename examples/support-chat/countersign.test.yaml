scenario:
  subject: { id: ada }

tests:
  - name: small refunds pass, middling ones ask the customer, and large ones a manager
    steps:
      - { tool: refund, arguments: { amount: 50 }, expect: allow }
      - { tool: refund, arguments: { amount: 50.01 }, expect: confirm, rule: middling }
      - { tool: refund, arguments: { amount: 500 }, expect: confirm, rule: middling }
      - { tool: refund, arguments: { amount: 500.01 }, expect: confirm, rule: large }

  - name: all customers share one budget, which comes back after a day
    steps:
      - { tool: refund, arguments: { amount: 1980 }, expect: confirm, approve: true }
      - new_session: { subject: { id: grace } }
      - { tool: refund, arguments: { amount: 21 }, expect: deny, rule: budget }
      - { tool: refund, arguments: { amount: 20 }, expect: allow }
      - wait: 25h
      - new_session: { subject: { id: grace } }
      - { tool: refund, arguments: { amount: 21 }, expect: allow }

  - name: nobody is asked to approve what the budget forbids
    steps:
      - { tool: refund, arguments: { amount: 2001 }, expect: deny, rule: budget }

  - name: a negative amount cannot refill the budget
    steps:
      - { tool: refund, arguments: { amount: -5 }, expect: deny, reason: invalid_arguments }
