"""What methods take and give. The service's answers are dicts with the API's field names."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NotRequired, TypeAlias, TypedDict

JsonObject: TypeAlias = dict[str, Any]

Arguments: TypeAlias = JsonObject | str
"""A call's arguments: a dict, or the JSON text that the model wrote."""


class ChallengeLink(TypedDict):
    """How a decision names the challenge that it opened. The link grants nothing, so the model may see it."""

    id: str
    url: str
    expires_at: str


class Reason(TypedDict):
    code: str
    message: str
    rule: NotRequired[str]
    path: NotRequired[str]
    outcome: NotRequired[str]


class Change(TypedDict):
    """One change to the arguments, at a JSON Pointer. With no `value`, the member is removed."""

    path: str
    value: NotRequired[Any]


class Edit(TypedDict):
    """What the person who rejected a call would let run instead."""

    approver: str
    changes: list[Change]


class PendingCall(TypedDict):
    """A framework's call that waits for a person. It holds none of the call's values, and is plain JSON."""

    tool: str
    tool_call_id: str
    challenge: ChallengeLink
    reasons: list[Reason]


class _Circumstances(TypedDict, total=False):
    provenance: list[JsonObject] | None
    """Where each argument came from."""
    capabilities: list[str] | None
    """The subset of the tool's capabilities that the host enforces."""
    cwd: str | None
    """Where relative paths start, and so where the tool must run."""
    roots: list[str] | None
    """Further roots of the session's workspace, for this call."""


class Attestation(_Circumstances, total=False):
    """What the host knows about a call."""

    facts: JsonObject | None
    """For rules to read as `facts`."""


class _Naming(TypedDict, total=False):
    call_id: str | None
    """Names one logical call within the session, so that no retry or replay runs it again. Random, if absent."""
    version: int | None
    """Deny unless the tool's definition is at this version."""


class CallOptions(Attestation, _Naming, total=False):
    """The keywords of `authorize` and `evaluate`."""


class RunOptions(_Circumstances, _Naming, total=False):
    """The keywords of `run`. With an `AsyncSession`, each function may be async."""

    facts: JsonObject | Callable[[JsonObject], JsonObject | Awaitable[JsonObject]] | None
    """A function is given the arguments before each decision, so that facts are fresh after an approval or an edit."""
    wait: float | None
    """Seconds to wait for a person. Until the challenge ends, if absent."""
    on_challenge: Callable[[ChallengeLink], object] | None
    """Called when the call starts to wait for a person: the place to show them the link."""
    accept_edits: bool
    """Go on with the arguments as an approver changed them. Otherwise an edit is a rejection."""
    on_edit: Callable[[Edit], object] | None
    """Called with each edit that is taken up, before the edited call is decided."""


def check_keywords(given: Mapping[str, object], known: type) -> None:
    """A misspelt `call_id` would let a replay run, and Python does not check keywords against a TypedDict."""
    for name in given.keys() - known.__annotations__.keys():
        raise TypeError(f"There is no option {name!r}. The options are: {', '.join(sorted(known.__annotations__))}.")


def without_none(members: Mapping[str, object]) -> JsonObject:
    return {name: value for name, value in members.items() if value is not None}


def declaration(
    name: str, description: str | None, schema: Callable[[], object], terms: Mapping[str, Any]
) -> JsonObject:
    """One of a configuration's `tools`. A name, description or schema among the terms replaces the tool's own."""
    spelling = {"input_schema": "inputSchema", "facts_schema": "factsSchema"}
    declared = {spelling.get(field, field): value for field, value in terms.items()}
    if "inputSchema" not in declared:
        declared["inputSchema"] = schema()
    return without_none({"name": name, "description": description or None, **declared})
