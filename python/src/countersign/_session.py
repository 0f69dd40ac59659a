import asyncio
import inspect
import os
import secrets
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar, Unpack, overload

from ._answers import has, has_reasons, is_challenge, is_decision, is_session
from ._challenges import deadline_of, denial_by, poll, seconds_until
from ._connection import Connection, path_of
from ._errors import ApprovalPending, CountersignError, Denied, is_lost
from ._formats import Arguments, CallOptions, ChallengeLink, JsonObject, RunOptions, check_keywords, without_none
from ._io import BlockingIO, NeedsAsyncClient
from ._json import apply_edit, arguments_member, arguments_text, read_json
from ._outcomes import Outcomes

T = TypeVar("T")

# The service's limit `edits`.
MOST_EDITS = 8

# For how many waiting calls the idempotency key is kept. Past this, the oldest is forgotten.
_KEPT_KEYS = 1024

# A token with fewer seconds than this may run out on its way to the service.
_TOKEN_MARGIN = 5


class AsyncSession:
    """An agent's session in the hands of its host, from `open_session` or `session`."""

    def __init__(self, connection: Connection, outcomes: Outcomes, state: JsonObject) -> None:
        if not isinstance(state.get("token"), str):
            raise CountersignError("session_ended", f"The session is {state['status']}.")
        self.id: str = state["id"]
        self._connection = connection
        self._outcomes = outcomes
        self._held = state
        # The idempotency keys of the calls that wait for a person. A copy of such a request can arrive after the
        # approval and consume the call, and then only the same key gets the receipt. Two callers that shared a key
        # would both run the tool, so a key is taken out to be used, and a forked process does not find its parent's.
        self._keys: OrderedDict[tuple[int, str], str] = OrderedDict()

    def __repr__(self) -> str:
        return f"<AsyncSession {self.id}>"

    @property
    def token(self) -> str:
        """The agent's credential. It can propose calls, and can neither attest nor approve anything."""
        return str(self._held["token"])

    @overload
    async def run(
        self, tool: str, args: Arguments, execute: Callable[[JsonObject], Awaitable[T]], **options: Unpack[RunOptions]
    ) -> T: ...
    @overload
    async def run(
        self, tool: str, args: Arguments, execute: Callable[[JsonObject], T], **options: Unpack[RunOptions]
    ) -> T: ...
    async def run(
        self, tool: str, args: Arguments, execute: Callable[[JsonObject], Any], **options: Unpack[RunOptions]
    ) -> Any:
        """Authorizes a call, waits for a person if asked to, runs the tool once and reports how it ended.

        No failure of any kind runs the tool. `execute` must use the arguments that it is handed, which are a copy of
        those authorized. What it returns is returned, and what it raises is raised.

            await session.run("refund", args, lambda approved: refund(**approved), call_id=call_id)

        Raises `Denied` if the service or a person says no, or if this call id has already run, and `ApprovalPending` if
        `wait` seconds pass before a person answers. A cancellation or Ctrl-C during the wait cancels the challenge.
        """
        check_keywords(options, RunOptions)
        if not _takes_one_argument(execute):
            raise TypeError("execute must be a function of one argument, the dict of approved arguments.")
        if isinstance(self._connection.io, BlockingIO) and inspect.iscoroutinefunction(execute):
            raise NeedsAsyncClient
        receipt, text = await self._consume(tool, arguments_text(args), options)
        return await self._outcomes.run_once(receipt, lambda: execute(read_json(text)))

    async def authorize(self, tool: str, args: Arguments, **options: Unpack[CallOptions]) -> JsonObject:
        """Asks for a decision and returns it, whatever its outcome. It consumes nothing, so it permits nothing."""
        check_keywords(options, CallOptions)
        return await self._decide(_call(tool, arguments_text(args), options), consume=False)

    async def evaluate(self, tool: str, args: Arguments, **options: Unpack[CallOptions]) -> JsonObject:
        """Says what a call would get now, with each rule's value. It changes nothing, and permits nothing."""
        check_keywords(options, CallOptions)
        call = _call(tool, arguments_text(args), options)
        return await self._post("/v1/evaluate", call, lambda answer: has_reasons(answer) and has(answer, rules=list))

    async def wait_for_challenge(self, challenge: ChallengeLink, *, wait: float | None = None) -> JsonObject:
        """Waits until a challenge is answered or ends, and returns it: still `pending` after `wait` seconds."""
        return await poll(self._connection, challenge, deadline_of(wait))

    async def cancel_challenge(self, id: str) -> JsonObject:
        """Withdraws a request for approval. Whoever waits for it is denied with `challenge_cancelled`."""
        return await self._connection.request("DELETE", path_of("challenges", id), expect=is_challenge)

    async def report_influence(self, *, kind: str, labels: list[str], parents: list[str] | None = None) -> JsonObject:
        """Records that something reached the model. Its labels stay on the session for good.

        await session.report_influence(kind="retrieval", labels=["untrusted"])
        """
        body = without_none({"kind": kind, "labels": labels, "parents": parents})
        path = f"{path_of('sessions', self.id)}/influences"
        return await self._connection.request("POST", path, body, expect=lambda answer: has(answer, id=str))

    async def state(self) -> JsonObject:
        """The session's claims, status and influence as they are now, without its token."""
        return without_none({**await self._state("GET"), "token": None})

    async def close(self) -> JsonObject:
        """Ends the session at once, and with it every challenge and every authorization that is not yet consumed."""
        return await self._state("DELETE")

    async def flush(self) -> None:
        """Sends again the client's outcome reports that got no answer, and raises no error of the service.

        `run` reports before it returns, so there are such reports only after an outage or a cancellation.
        """
        await self._outcomes.flush()

    async def _consume(self, tool: str, text: str, options: RunOptions) -> tuple[str, str]:
        """Gives the receipt's id, and the text of the arguments that it is for.

        It repeats the call until that is consumed or cannot be: an approval only earns a fresh decision.
        """
        deadline = deadline_of(options.get("wait"))
        call_id = options.get("call_id")
        if call_id is None:
            call_id = secrets.token_hex(16)
        edits = 0
        while True:
            facts = await _facts_for(text, options.get("facts"), self._connection)
            call = _call(tool, text, {**options, "call_id": call_id, "facts": facts})
            decision = await self._decide(call, consume=True)
            if decision["outcome"] == "allow":
                return decision["receipt"]["id"], text

            denied = Denied(decision)
            if decision["outcome"] == "confirm":
                challenge = await self._wait(decision["challenge"], call_id, deadline, options.get("on_challenge"))
                if not (denial := denial_by(challenge)):
                    continue
                denied = Denied(decision, denial, challenge.get("edit"))

            edits += 1
            if not options.get("accept_edits") or not denied.edit or edits > MOST_EDITS:
                raise denied
            text = apply_edit(text, denied.edit)
            if on_edit := options.get("on_edit"):
                await self._connection.io.result_of(on_edit(denied.edit))

    async def _wait(
        self, link: ChallengeLink, call_id: str, deadline: float, announce: Callable[[ChallengeLink], object] | None
    ) -> JsonObject:
        """Gives the challenge once it has ended."""
        try:
            if announce:
                await self._connection.io.result_of(announce(link.copy()))
            challenge = await poll(self._connection, link, deadline)
        except CountersignError as error:
            # The challenge outlives an outage, so the caller can still take the call up later.
            if is_lost(error) and time.monotonic() >= deadline:
                raise ApprovalPending(self.id, call_id, link) from error
            raise
        except (asyncio.CancelledError, KeyboardInterrupt):
            # Otherwise a late yes would let the next identical call run. A silent service delays this only briefly.
            with suppress(CountersignError):
                await self._connection.request("DELETE", path_of("challenges", link["id"]), expect=has, timeout=1)
            raise
        if challenge["status"] == "pending":
            raise ApprovalPending(self.id, call_id, link)
        return challenge

    async def _decide(self, call: JsonObject, *, consume: bool) -> JsonObject:
        if not consume:
            return await self._post("/v1/authorize", call, lambda answer: is_decision(answer, False))
        # The key names one attempt to execute. It is kept only in memory, so nobody else can ask for the receipt.
        name = (os.getpid(), call["call_id"])
        key = self._keys.pop(name, None) or secrets.token_hex(16)
        decision = await self._post(
            "/v1/authorize",
            {**call, "consume": True},
            lambda answer: is_decision(answer, True),
            {"idempotency-key": key},
        )
        if decision["outcome"] == "confirm":
            self._keys[name] = key
            if len(self._keys) > _KEPT_KEYS:
                self._keys.popitem(last=False)
        return decision

    async def _post(
        self, path: str, call: JsonObject, expect: Callable[[JsonObject], bool], headers: dict[str, str] | None = None
    ) -> JsonObject:
        """Sends a call with the session's token.

        A session stays open for a long approval, but a token ends when it was first meant to. So a later one is fetched
        when this one is running out, and, since clocks differ, when the service finds that it has.
        """

        async def send() -> JsonObject:
            body = {"session_token": self.token, **call}
            return await self._connection.request("POST", path, body, expect=expect, repeatable=True, headers=headers)

        is_due = seconds_until(self._held["expires_at"]) <= _TOKEN_MARGIN
        if is_due:
            await self._extend_token()
        used = self._held
        answer = await send()
        if is_due or not any(reason["code"] == "session_ended" for reason in answer["reasons"]):
            return answer
        await self._extend_token()
        return answer if self._held is used else await send()

    async def _extend_token(self) -> None:
        try:
            state = await self._state("GET")
        except CountersignError as error:
            # An outage must not pass for the session's end. A refusal is left for the call itself to meet.
            if is_lost(error):
                raise
            return
        # An intent that was renewed elsewhere is meant to end this object's authority.
        is_same_intent = state.get("generation") == self._held.get("generation")
        if state.get("token") and is_same_intent and state["expires_at"] > self._held["expires_at"]:
            self._held = state

    async def _state(self, method: str) -> JsonObject:
        return await self._connection.request(method, path_of("sessions", self.id), expect=is_session, repeatable=True)


def _takes_one_argument(execute: Any) -> bool:
    """Asked before the call is spent, so that a slip does not cost an approval."""
    try:
        inspect.signature(execute, follow_wrapped=False).bind({})
    except TypeError:
        return False
    except ValueError:
        pass  # Some built-in functions have no signature.
    return True


def _call(tool: str, text: str, options: Mapping[str, object]) -> JsonObject:
    """Every call gets an id, which is what makes its request safe to repeat."""
    given = without_none({name: options.get(name) for name in CallOptions.__annotations__})
    return {"tool": tool, **arguments_member(text), "call_id": secrets.token_hex(16), **given}


async def _facts_for(text: str, facts: object, connection: Connection) -> object:
    if not callable(facts):
        return facts
    try:
        args = read_json(text)
    except ValueError:
        args = None
    # A model's text that is not an object is left for the service to deny, with a reason that the model can use.
    return await connection.io.result_of(facts(args)) if isinstance(args, dict) else None
