scenario:
  subject: { id: ada }

tests:
  - name: small payments pass, and large ones ask
    steps:
      - { tool: invoices.get, arguments: { invoice: inv-1 }, expect: allow }
      - { tool: invoices.pay, arguments: { invoice: inv-1, amount: 200 }, expect: allow }
      - { tool: invoices.pay, arguments: { invoice: inv-2, amount: 201 }, expect: confirm, rule: large-payment }

  - name: the budget outlasts a session, belongs to one subject, and comes back after a day
    steps:
      - { tool: invoices.pay, arguments: { invoice: inv-1, amount: 900 }, expect: confirm, approve: true }
      - { tool: invoices.pay, arguments: { invoice: inv-2, amount: 100 }, expect: allow }
      - new_session: {}
      - { tool: invoices.pay, arguments: { invoice: inv-3, amount: 0.01 }, expect: deny, rule: daily-budget }
      - new_session: { subject: { id: grace } }
      - { tool: invoices.pay, arguments: { invoice: inv-4, amount: 100 }, expect: allow }
      - new_session: {}
      - wait: 24h
      - { tool: invoices.pay, arguments: { invoice: inv-3, amount: 100 }, expect: allow }

  - name: nobody is asked to approve what the budget forbids
    scenario: { counters: { spent: 600 } }
    steps:
      - { tool: invoices.pay, arguments: { invoice: inv-1, amount: 500 }, expect: deny, rule: daily-budget }

  - name: a negative amount cannot refill the budget
    steps:
      - { tool: invoices.pay, arguments: { invoice: inv-1, amount: -5 }, expect: deny, reason: invalid_arguments }

  - name: an invoice is paid once, however it is spelled
    steps:
      - { tool: invoices.pay, arguments: { invoice: inv-1, amount: 50 }, expect: allow }
      - wait: 30d
      - { tool: invoices.pay, arguments: { invoice: inv-1, amount: 60 }, expect: deny, rule: once-per-invoice }
      - { tool: invoices.pay, arguments: { invoice: inv-01, amount: 50 }, expect: deny, reason: invalid_arguments }

  - name: a payment that failed may be tried again, but not one that may have gone through
    steps:
      - { tool: invoices.pay, arguments: { invoice: inv-1, amount: 50 }, expect: allow, outcome: failed }
      - { tool: invoices.pay, arguments: { invoice: inv-1, amount: 50 }, expect: allow, outcome: unknown }
      - { tool: invoices.pay, arguments: { invoice: inv-1, amount: 50 }, expect: deny, rule: once-per-invoice }

  - name: failures count toward the rate, and not toward the budget
    steps:
      - { tool: invoices.pay, arguments: { invoice: inv-1, amount: 200 }, expect: allow, outcome: failed, repeat: 5 }
      - { tool: invoices.pay, arguments: { invoice: inv-1, amount: 200 }, expect: deny, rule: rate }
      - wait: 1m
      - { tool: invoices.pay, arguments: { invoice: inv-1, amount: 200 }, expect: allow }
