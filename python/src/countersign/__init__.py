"""The client of Countersign, an authorization runtime for the tool calls of AI agents. All times are in seconds."""

from ._blocking import Countersign, Session
from ._client import AsyncCountersign
from ._errors import ApprovalPending, CountersignError, Denied, Refused
from ._formats import Attestation, CallOptions, ChallengeLink, Edit, PendingCall, Reason, RunOptions
from ._functions import GuardedFunction, guard
from ._session import AsyncSession

__all__ = [
    "ApprovalPending",
    "AsyncCountersign",
    "AsyncSession",
    "Attestation",
    "CallOptions",
    "ChallengeLink",
    "Countersign",
    "CountersignError",
    "Denied",
    "Edit",
    "GuardedFunction",
    "PendingCall",
    "Reason",
    "Refused",
    "RunOptions",
    "Session",
    "guard",
]
