"""What the adapters have in common: each tool's terms and definition, and the gate before it.

A framework's call meets the gate twice. `ask` comes first, and only chooses whether the run pauses: a framework may
skip it, repeat it or overrule it. `run` is inside the tool, and alone lets it act.
"""

import base64
import copy
import hashlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypedDict, TypeVar, Unpack, cast

from ._blocking import Session
from ._errors import ApprovalPending, CountersignError, Denied
from ._formats import (
    Attestation,
    CallOptions,
    ChallengeLink,
    Edit,
    JsonObject,
    PendingCall,
    Reason,
    RunOptions,
    check_keywords,
    declaration,
)
from ._input import Parse, Version
from ._json import write_json
from ._session import MOST_EDITS, AsyncSession

T = TypeVar("T")
Tool = TypeVar("Tool")

# The service's limit `name_length`.
_NAME_LENGTH = 256


class ToolCall(TypedDict):
    tool: str
    tool_call_id: str


class EditedCall(ToolCall):
    """A call that is about to run as a person changed it."""

    input: JsonObject
    edits: list[Edit]


class GuardOptions(TypedDict, total=False):
    """How one session's calls are made. With an `AsyncSession`, each function may be async."""

    on_challenge: Callable[[PendingCall], object]
    """Called when a call is found to need a person, perhaps again for the same challenge."""
    on_error: Callable[[CountersignError, ToolCall], object]
    """Called with what the model is told in place of a result: a denial, a pending approval or a failed request."""
    attest: Mapping[str, Callable[[JsonObject], Attestation | Awaitable[Attestation]]]
    """By a tool's name, what the host knows about a call with this input. It is asked before every decision."""
    accept_edits: bool
    """Run a call as an approver changed it, and tell the model so. Otherwise an edit is a rejection."""
    on_edit: Callable[[EditedCall], object]
    """Called when an edited call has been consumed, just before its tool runs. If it raises, the tool does not."""
    run_id: str
    """Keeps apart the runs of one session whose model may repeat call ids. A resumed run must be given the same."""


@dataclass(frozen=True)
class FrameworkCall:
    id: str | None
    input: JsonObject
    """After the framework's parsing and defaults."""
    parse: Parse | None
    """The framework's parsing, for edited input. Without it, an edit is a rejection."""


class Gate:
    """Stands before one tool, for one session. It keeps nothing between calls, so any process can take one up."""

    def __init__(self, session: Session | AsyncSession, key: str, tool: str, options: GuardOptions) -> None:
        self.is_async = isinstance(session, AsyncSession)
        self._session = session if isinstance(session, AsyncSession) else session._logic
        self._result_of = self._session._connection.io.result_of
        self._tool = tool
        self._attest = options.get("attest", {}).get(key)
        self._options = options

    async def ask(self, call: FrameworkCall) -> PendingCall | None:
        """Opens the call's challenge, if it needs one. A denial or a failure is left for `run` to meet and report."""
        try:
            pending = await self.pending(call)
        except CountersignError:
            return None
        if pending:
            await self._announce(pending)
        return pending

    async def pending(self, call: FrameworkCall) -> PendingCall | None:
        """What the call waits for. Raises if the service cannot say."""

        async def propose(text: str, options: CallOptions) -> PendingCall | None:
            # An authorization would hold budget and spend an approval, and could lapse while the framework waits.
            outcome = (await self._session.evaluate(self._tool, text, **options))["outcome"]
            if outcome == "allow" or (outcome == "deny" and not self._options.get("accept_edits")):
                return None
            decision = await self._session.authorize(self._tool, text, **options)
            if decision["outcome"] == "deny":
                raise Denied(decision)
            is_waiting = decision["outcome"] == "confirm"
            return self._describe(call, decision["challenge"], decision["reasons"]) if is_waiting else None

        try:
            return (await self._follow(call, propose))[0]
        except CountersignError as error:
            if isinstance(error, Denied) or error.code == "invalid_arguments":
                return None
            raise

    async def withdraw(self, call: FrameworkCall, reason: str) -> CountersignError:
        """Cancels the call's challenge. One that has ended, or that cannot be reached, is left as it is."""
        with suppress(CountersignError):
            if pending := await self.pending(call):
                await self._session.cancel_challenge(pending["challenge"]["id"])
        return await self._refuse(call, CountersignError("challenge_cancelled", reason))

    async def run(
        self,
        call: FrameworkCall,
        execute: Callable[[JsonObject], Any],
        has_failed: Callable[[Any], bool] = lambda _: False,
    ) -> tuple[Any, str | None] | CountersignError:
        """Decides the call afresh, spends it and runs the tool.

        Gives the result, and what the model must be told beside it if a person changed the input. If the tool did not
        run, gives the error that the model should be told.
        """

        async def propose(text: str, options: CallOptions) -> str:
            return (await self._session._consume(self._tool, text, cast(RunOptions, {**options, "wait": 0})))[0]

        try:
            receipt, version = await self._follow(call, propose)
        except CountersignError as error:
            if isinstance(error, ApprovalPending):
                await self._announce(self._describe(call, error.challenge, []))
            return await self._refuse(call, error)

        outcomes = self._session._outcomes
        if version.edits and (on_edit := self._options.get("on_edit")):
            edited: EditedCall = {**self._name(call), "input": copy.deepcopy(version.input), "edits": [*version.edits]}
            try:
                await self._result_of(on_edit(edited))
            except Exception:
                await outcomes.report(receipt, "failed")
                raise
        return await outcomes.run_once(receipt, lambda: execute(version.input), has_failed), version.note()

    async def _follow(
        self, call: FrameworkCall, propose: Callable[[str, CallOptions], Awaitable[T]]
    ) -> tuple[T, Version]:
        """Proposes the call, and then each edit of it under the same id.

        The framework keeps only the model's input, so every meeting with the gate starts from that.
        """
        call_id = self._call_id(call)
        version = Version.of(call.input)
        while True:
            attested: Attestation = {}
            if self._attest:
                attested = await self._result_of(self._attest(copy.deepcopy(version.input)))
                check_keywords(attested, Attestation)
            try:
                return await propose(version.text, cast(CallOptions, {**attested, "call_id": call_id})), version
            except Denied as denied:
                may_edit = self._options.get("accept_edits") and len(version.edits) < MOST_EDITS
                if not may_edit or not call.parse or not denied.edit:
                    raise
                version = version.with_edit(denied.edit, denied.message, call.parse)

    def _call_id(self, call: FrameworkCall) -> str:
        """The arguments are no part of it: a replay whose defaults come out differently must not be a new call."""
        if not call.id:
            raise TypeError(f"The call of {self._tool} has no id, so a replay could not be told from a new call.")
        name = f"{self._options['run_id']}/{call.id}" if "run_id" in self._options else call.id
        if len(name) <= _NAME_LENGTH:
            return name
        return base64.urlsafe_b64encode(hashlib.sha256(write_json(name).encode()).digest()).decode().rstrip("=")

    def _name(self, call: FrameworkCall) -> ToolCall:
        return {"tool": self._tool, "tool_call_id": call.id or ""}

    def _describe(self, call: FrameworkCall, link: ChallengeLink, reasons: list[Reason]) -> PendingCall:
        return {**self._name(call), "challenge": link, "reasons": reasons}

    async def _announce(self, pending: PendingCall) -> None:
        if on_challenge := self._options.get("on_challenge"):
            await self._result_of(on_challenge(pending))

    async def _refuse(self, call: FrameworkCall, error: CountersignError) -> CountersignError:
        if on_error := self._options.get("on_error"):
            await self._result_of(on_error(error, self._name(call)))
        return error


@dataclass(frozen=True)
class Adapted(Generic[Tool]):
    """One tool, as an adapter reads it. `behind` gives a copy that runs only through the gate."""

    name: str
    description: str | None
    input_schema: Callable[[], object]
    behind: Callable[[Gate], Tool]


class Guarded(Generic[Tool]):
    """A framework's tools, each with its terms. It belongs to no session, so one serves a whole application."""

    def __init__(self, tools: Sequence[Adapted[Tool]], terms: Mapping[str, Mapping[str, Any]]) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._terms = terms
        for name in self._tools.keys() - terms.keys():
            raise unguardable(name, "it has no terms")
        self._expect_known(terms, "terms")
        if len({self._published(name) for name in self._tools}) < len(tools):
            raise TypeError("Two of the tools have the same name.")

    def definitions(self) -> list[JsonObject]:
        """The `tools` of a configuration, to publish."""
        return [
            declaration(name, tool.description, tool.input_schema, self._terms[name])
            for name, tool in self._tools.items()
        ]

    def tools(self, session: Session | AsyncSession, **options: Unpack[GuardOptions]) -> list[Tool]:
        """The tools to give the framework. None of them runs without a receipt from this session."""
        if not isinstance(session, Session | AsyncSession):
            raise TypeError("The tools need an open session.")
        check_keywords(options, GuardOptions)
        self._expect_known(options.get("attest", {}), "attest")
        return [tool.behind(Gate(session, name, self._published(name), options)) for name, tool in self._tools.items()]

    def _published(self, name: str) -> str:
        return str(self._terms[name].get("name", name))

    def _expect_known(self, by_name: Mapping[str, object], what: str) -> None:
        for name in by_name.keys() - self._tools.keys():
            raise TypeError(f"{name!r} in {what} is not one of the tools: {', '.join(self._tools)}.")


def unguardable(name: str, why: str) -> TypeError:
    return TypeError(f"The tool {name} cannot be guarded: {why}.")
