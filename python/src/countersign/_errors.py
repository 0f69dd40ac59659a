from typing import Any

from ._answers import has
from ._formats import ChallengeLink, Edit, JsonObject, Reason


class CountersignError(Exception):
    """The base of every error that the client makes, but for a `TypeError` or `ValueError` on misuse.

    Branch on `code`; the message is for people. `status` is the HTTP status, if the error is a response, and
    `retry_after` the seconds for which that asks to be left alone.
    """

    def __init__(self, code: str, message: str, *, status: int | None = None, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.status = status
        self.retry_after = retry_after

    def __reduce__(self) -> tuple[Any, ...]:
        # Task queues pickle errors, and the default would call each constructor with the message alone.
        return Exception.__new__, (type(self), self.message), vars(self)


class Refused(CountersignError):
    """The service refused a request, and said why in an RFC 9457 `problem`."""

    def __init__(self, problem: JsonObject) -> None:
        # A traceback shows only the message, so that has the faults of a configuration too.
        errors = problem["errors"] if has(problem, errors=list) else []
        faults = [f"{each['path']}: {each['message']}" for each in errors if has(each, path=str, message=str)]
        message = "\n".join([problem["detail"], *faults])
        retry_after = seconds(problem.get("retry_after"))
        super().__init__(problem["code"], message, status=problem["status"], retry_after=retry_after)
        self.problem = problem


class Denied(CountersignError):
    """A call was denied, by the service or by a person.

    `code` is that of the first of the `reasons`, and the message is safe to give to the model as the tool's result.
    `edit` is what the person who rejected the call would let run instead.
    """

    def __init__(self, decision: JsonObject, reason: Reason | None = None, edit: Edit | None = None) -> None:
        self.decision = decision
        self.reasons: list[Reason] = [reason] if reason else decision["reasons"]
        self.edit: Edit | None = edit or decision.get("edit")
        code = next((each["code"] for each in self.reasons if each["code"] != "tool_deprecated"), "no_matching_rule")
        super().__init__(code, " ".join(each["message"] for each in self.reasons))


class ApprovalPending(CountersignError):
    """The wait for a person ended before they answered. The challenge stays open, and any process can go on:

    countersign.session(pending.session_id).run(tool, args, execute, call_id=pending.call_id)
    """

    def __init__(self, session_id: str, call_id: str, challenge: ChallengeLink) -> None:
        super().__init__("approval_pending", f"The call is waiting for approval at {challenge['url']}")
        self.session_id = session_id
        self.call_id = call_id
        self.challenge = challenge


def is_lost(error: CountersignError) -> bool:
    """Whether an error leaves it open if the service acted, and may pass by itself."""
    from_gateway = error.code == "unexpected_response" and (error.status or 0) >= 502
    return from_gateway or error.code in ("unreachable", "timeout", "unavailable")


def seconds(retry_after: Any) -> float | None:
    """A `Retry-After`, unless it is a date or malformed."""
    try:
        return float(retry_after) if float(retry_after) > 0 else None
    except (TypeError, ValueError, OverflowError):
        return None
