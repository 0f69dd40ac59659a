# A policy for the retail support agent of Sierra's tau-bench. README.md has what it decides over recorded calls.
#
# The tools are the benchmark's, so their schemas are not here. To publish this, give each tool its `inputSchema`.
#
# With each call the host attests what it looked up by the ids in the arguments, and judges nothing:
#   place_in_turn  1 for the first call in the model's message, 2 for the second, and so on
#   user_id        the user whom the call finds, names, or whose order it names; null if there is none
#   order, user    the records of that order and its user
#   products       the records of the products that have any of the named items

capabilities: [support.transfer]

tools:
  - name: calculate
    <<: &impersonal
      capabilities: [data.read]
      effect: read
      factsSchema:
        type: object
        required: [place_in_turn]
        properties: &turn-facts
          place_in_turn: { type: integer }
  - { name: think, <<: *impersonal }
  - { name: list_all_product_types, <<: *impersonal }
  - { name: get_product_details, <<: *impersonal }
  - { name: transfer_to_human_agents, <<: *impersonal, capabilities: [support.transfer], effect: write }

  - name: get_user_details
    <<: &personal
      capabilities: [data.read]
      effect: read
      factsSchema:
        type: object
        required: [place_in_turn, user_id]
        properties: &user-facts
          <<: *turn-facts
          user_id: { type: [string, "null"] }
  - { name: get_order_details, <<: *personal }
  - { name: find_user_id_by_email, <<: *personal }
  - { name: find_user_id_by_name_zip, <<: *personal }
  - { name: modify_user_address, <<: *personal, capabilities: [data.write], effect: write }

  # The records are required, so a change to an order that does not exist is denied before any rule.
  - name: cancel_pending_order
    <<: &changes-order
      capabilities: [data.write]
      effect: write
      factsSchema:
        type: object
        required: [place_in_turn, user_id, order, user, products]
        properties:
          <<: *user-facts
          order: { type: object, required: [status, items, payment_history] }
          user: { type: object, required: [payment_methods] }
          products: { type: array, items: { type: object, required: [variants] } }
  - { name: modify_pending_order_address, <<: *changes-order }
  - { name: modify_pending_order_payment, <<: *changes-order }
  - { name: modify_pending_order_items, <<: *changes-order }
  - { name: return_delivered_order_items, <<: *changes-order }
  - { name: exchange_delivered_order_items, <<: *changes-order }

policy:
  counters:
    - { id: identifications, tools: ["find_user_id_*"], per: session, counts: successes }
    # These two count a search from the moment it is allowed, so parallel searches cannot find two users.
    - &users-found
      id: users-found
      tools: ["find_user_id_*"]
      amount: "facts.user_id == null ? 0 : 1"
      per: session
      release_on_failure: true
    - { <<: *users-found, id: this-user-found, key: 'facts.user_id == null ? "" : facts.user_id' }
    - { id: order-reads, tools: [get_order_details], key: args.order_id, per: session, counts: successes }
    # Each of these moves the order to a status from which nothing more can be done.
    - id: final-actions
      tools: &final [cancel_pending_order, modify_pending_order_items, "*_delivered_order_items"]
      key: args.order_id
      per: session
      release_on_failure: true

  rules:
    # The conversation
    - { id: support, effect: allow, tools: "*" }
    - id: confirm-changes
      effect: confirm
      when: { capability: [data.write] }
      message: The customer must agree to this change.
    - id: authenticate-first
      effect: deny
      tools: ["get_*", "list_*", "cancel_*", "modify_*", "return_*", "exchange_*"]
      when: { counter: { id: identifications, below: 1 } }
      message: First find the customer by email, or by name and zip code.
    - id: one-user
      effect: deny
      tools: ["find_user_id_*"]
      when:
        all: # Both totals include this call.
          - expr: facts.user_id != null
          - counter: { id: users-found, above: 1 }
          - counter: { id: this-user-found, below: 2 }
      message: This conversation is with another customer.
    - id: own-records-only
      effect: deny
      tools: [get_user_details, get_order_details, "cancel_*", "modify_*", "return_*", "exchange_*"]
      when:
        all:
          - expr: facts.user_id != null
          - counter: { id: users-found, above: 0 }
          - counter: { id: this-user-found, below: 1 }
      message: This belongs to another customer.
    # A recorded model cannot try again, so denying its parallel look-ups would also deny the changes that follow them.
    - id: one-call-at-a-time
      effect: deny
      shadow: true
      when: { expr: facts.place_in_turn > 1 }
      message: Wait for one call's result before making the next.

    # The order's status
    - id: read-order-first
      effect: deny
      tools: ["*_pending_order*", "*_delivered_order_items"]
      when: { counter: { id: order-reads, below: 1 } }
      message: Look the order up before changing it.
    - id: must-be-pending
      effect: deny
      tools: ["*_pending_order*"]
      when: { expr: facts.order.status != "pending" }
      message: This order is not pending.
    - id: must-be-delivered
      effect: deny
      tools: ["*_delivered_order_items"]
      when: { expr: facts.order.status != "delivered" }
      message: This order is not delivered.
    - id: once-per-order
      effect: deny
      tools: *final
      when: { counter: { id: final-actions, above: 1 } } # The total includes this call.
      message: &closed This order was already cancelled, or its items changed, returned or exchanged.
    - id: no-edit-after-final
      effect: deny
      tools: [modify_pending_order_address, modify_pending_order_payment]
      when: { counter: { id: final-actions, above: 0 } }
      message: *closed

    # Items
    - id: items-in-order
      effect: deny
      tools: ["*_order_items"]
      when:
        expr: >-
          size(args.item_ids) == 0 || args.item_ids.exists(id,
            size(args.item_ids.filter(named, named == id)) > size(facts.order.items.filter(item, item.item_id == id)))
      message: Name items of this order, each no more often than it was bought.
    - id: one-for-one
      effect: deny
      tools: &swaps [modify_pending_order_items, exchange_delivered_order_items]
      when: { expr: size(args.item_ids) != size(args.new_item_ids) }
      message: Name one new item for each old one.
    - id: same-product
      effect: deny
      tools: *swaps
      when:
        expr: >-
          lists.range(min(size(args.item_ids), size(args.new_item_ids))).exists(i,
            !facts.products.exists(p, args.item_ids[i] in p.variants && args.new_item_ids[i] in p.variants))
      message: A new item must be a variant of the product that it replaces.
    - id: different-option
      effect: deny
      tools: *swaps
      when:
        expr: >-
          lists.range(min(size(args.item_ids), size(args.new_item_ids))).exists(i,
            facts.products.exists(p, args.item_ids[i] in p.variants && args.new_item_ids[i] in p.variants
              && p.variants[args.item_ids[i]].options == p.variants[args.new_item_ids[i]].options))
      message: A new item must differ from the one that it replaces.
    - id: available
      effect: deny
      tools: *swaps
      when:
        expr: args.new_item_ids.exists(id, !facts.products.exists(p, id in p.variants && p.variants[id].available))
      message: A new item is not in stock.

    # Payment
    - id: own-payment-method
      effect: deny
      tools: [modify_pending_order_payment, "*_order_items"]
      when: { expr: "!(args.payment_method_id in facts.user.payment_methods)" }
      message: Use a payment method from the customer's profile.
    - id: new-payment-method
      effect: deny
      tools: [modify_pending_order_payment]
      when: { expr: "args.payment_method_id == facts.order.payment_history[0].payment_method_id" }
      message: The order is already paid that way.
    - id: refund-destination
      effect: deny
      tools: [return_delivered_order_items]
      when:
        expr: >-
          args.payment_method_id != facts.order.payment_history[0].payment_method_id
            && facts.user.payment_methods[?args.payment_method_id].source.orValue("") != "gift_card"
      message: Refund to the method that paid, or to one of the customer's gift cards.
    - id: gift-card-covers-total
      effect: deny
      tools: [modify_pending_order_payment]
      when:
        expr: >-
          facts.user.payment_methods[?args.payment_method_id].source.orValue("") == "gift_card"
            && facts.user.payment_methods[args.payment_method_id].balance
              < round(sum(facts.order.items.map(item, item.price)), 2)
      message: The gift card holds less than the order's total.
    - id: gift-card-covers-difference
      effect: deny
      tools: *swaps
      when:
        expr: >-
          facts.user.payment_methods[?args.payment_method_id].source.orValue("") == "gift_card"
            && facts.user.payment_methods[args.payment_method_id].balance < round(
              sum(args.new_item_ids.map(id, sum(facts.products.map(p, id in p.variants, p.variants[id].price))))
              - sum(args.item_ids.map(id, facts.order.items.filter(item, item.item_id == id)[?0].price.orValue(0))), 2)
      message: The gift card holds less than the difference in price.

# `countersign prove` shows that no call at all breaks these. They are not published.
invariants:
  - { id: changes-need-a-yes, when: { capability: [data.write] }, never: [allow] }
  - id: no-change-before-identification
    when: { all: [{ capability: [data.write] }, { counter: { id: identifications, below: 1 } }] }
    never: [allow, confirm]
  - id: only-pending-orders-change
    tools: ["*_pending_order*"]
    when: { expr: 'facts.order.status in ["processed", "delivered", "cancelled"]' }
    never: [allow, confirm]
  - id: as-many-new-items-as-old
    tools: *swaps
    when: { expr: size(args.new_item_ids) > size(args.item_ids) }
    never: [allow, confirm]
