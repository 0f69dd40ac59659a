"""Waiting for a person."""

import math
import time
from datetime import datetime

from ._answers import is_challenge
from ._connection import Connection, path_of
from ._errors import CountersignError, is_lost
from ._formats import ChallengeLink, JsonObject, Reason

# Short enough for the idle timeouts of common proxies.
_POLL = 25

# Polls start at least this far apart, however quickly they are answered or fail.
_POLL_INTERVAL = 1


def seconds_until(timestamp: str) -> float:
    try:
        return datetime.fromisoformat(timestamp).timestamp() - time.time()
    except ValueError:
        raise CountersignError("unexpected_response", "A time in the answer is not Countersign's.") from None


def deadline_of(wait: float | None) -> float:
    """When a wait that starts now is over, on the monotonic clock."""
    if wait is not None and (isinstance(wait, bool) or not isinstance(wait, int | float) or not wait >= 0):
        raise ValueError("wait must be a number of seconds, or None to wait until the challenge ends.")
    return time.monotonic() + (math.inf if wait is None else wait)


async def poll(connection: Connection, link: ChallengeLink, deadline: float) -> JsonObject:
    """Waits until a challenge is no longer pending, or until `deadline`.

    Challenges are stored, so an outage is sat out for as long as the challenge could still be answered.
    """
    while True:
        start = time.monotonic()
        hold = int(max(0, min(_POLL, deadline - start)))
        try:
            path = f"{path_of('challenges', link['id'])}?wait={hold}"
            challenge = await connection.request("GET", path, expect=is_challenge, hold=hold)
            if challenge["status"] != "pending" or time.monotonic() >= deadline:
                return challenge
        except CountersignError as error:
            if not is_lost(error) or time.monotonic() >= deadline or seconds_until(link["expires_at"]) <= 0:
                raise
        await connection.io.sleep(max(0, min(start + _POLL_INTERVAL, deadline) - time.monotonic()))


def denial_by(challenge: JsonObject) -> Reason | None:
    """Why a call cannot go ahead, if its challenge ended without a yes."""
    match challenge["status"]:
        case "expired":
            return {"code": "ttl_expired", "message": "Nobody approved the call in time."}
        case "cancelled":
            return {"code": "challenge_cancelled", "message": "The request for approval was cancelled."}
        case "rejected":
            last = (challenge["responses"] or [{}])[-1]
            message = last.get("message", "A person rejected the call.")
            if last.get("edit") and not challenge.get("edit"):
                # A model that was told to make the edited call would make it twice.
                message = "A person edited this call. The edit has been used, or has lapsed."
            return {"code": "rejected_by_approver", "message": message}
    return None
