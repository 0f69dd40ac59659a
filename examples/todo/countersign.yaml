# A shared list of todos, for a gateway or an application that asks through AuthZEN. Each action is a tool, and its one
# argument is the request's resource.

tools:
  - &reading
    name: can_read_user
    inputSchema:
      type: object
      required: [resource]
      properties:
        resource:
          type: object
          required: [type, id]
          properties:
            type: { type: string }
            id: { type: string }
            properties: { type: object, properties: { ownerID: { type: string } }, additionalProperties: true }
    capabilities: [data.read]
    effect: read
  - { <<: *reading, name: can_read_todos }
  - &writing { <<: *reading, name: can_create_todo, capabilities: [data.write], effect: write }
  - { <<: *writing, name: can_update_todo }
  - { <<: *writing, name: can_delete_todo }

policy:
  constants:
    # By the id that requests give as their subject.
    users:
      u1: { email: ada@example.com, roles: [admin] }
      u2: { email: bo@example.com, roles: [editor] }
      u3: { email: cy@example.com, roles: [viewer] }
    # The roles that may take each action on any todo.
    roles:
      can_read_todos: [viewer, editor, admin, evil_genius]
      can_create_todo: [editor, admin, evil_genius]
      can_update_todo: [evil_genius]
      can_delete_todo: [admin]
    # The roles that may change and delete a todo of their own.
    owner_roles: [editor, admin, evil_genius]

  rules:
    - { id: profiles, effect: allow, tools: [can_read_user] }
    - id: by-role
      effect: allow
      tools: ["*_todo", "*_todos"]
      when:
        expr: subject.id in constants.users && constants.users[subject.id].roles.exists(role, role in constants.roles[tool])
    - id: own-todo
      effect: allow
      tools: [can_update_todo, can_delete_todo]
      when:
        expr: >-
          subject.id in constants.users
          && args.resource.?properties.?ownerID.orValue("") == constants.users[subject.id].email
          && constants.users[subject.id].roles.exists(role, role in constants.owner_roles)

# `countersign prove` shows that no call at all breaks these. They are not published.
invariants:
  - id: viewers-change-nothing
    when: { all: [{ effect: [write] }, { expr: 'constants.users[subject.id].roles == ["viewer"]' }] }
    never: [allow]
  - id: strangers-see-no-todos
    tools: ["*_todo", "*_todos"]
    when: { expr: "!(subject.id in constants.users)" }
    never: [allow]
