"""Runs a consumed call's tool once, and reports how it ended."""

import inspect
import re
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import TypeVar

from ._answers import has
from ._connection import Connection
from ._errors import CountersignError, is_lost
from ._io import NeedsAsyncClient

T = TypeVar("T")

# For how many reports `flush` can make up. Past this, the oldest outcome stays unknown.
_KEPT_REPORTS = 1024

# The names that the standard library and the common HTTP clients give to a cancellation, a timeout or a broken
# connection. A connection that was refused is not among them, since nothing was sent.
_CUT_SHORT = re.compile(
    "abort|cancell?ed|interrupt|timed?_?out|deadline_?exceeded|connectionreset|connectionclosed|brokenpipe|disconnected"
    "|incompleteread|protocolerror|ssleof|clientpayloaderror|^(read|write)error$",
    re.IGNORECASE,
)


class Outcomes:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._unreported: OrderedDict[str, str] = OrderedDict()

    async def run_once(
        self, receipt: str, execute: Callable[[], T | Awaitable[T]], has_failed: Callable[[T], bool] = lambda _: False
    ) -> T:
        """`failed` gives budget back, so it is only for a tool that failed by itself.

        One that was cancelled, timed out or cut off may have acted. Nothing is reported, which the service takes as
        `unknown`. So it is for a result that stands for work yet to be done.
        """
        try:
            result: T = await self._connection.io.result_of(execute())
        except Exception as error:
            if not _is_cut_short(error):
                await self.report(receipt, "failed")
            raise
        if not (inspect.isgenerator(result) or inspect.isasyncgen(result) or isinstance(result, Future)):
            await self.report(receipt, "failed" if has_failed(result) else "succeeded")
        return result

    async def report(self, receipt: str, status: str) -> bool:
        """Says whether the service answered. The tool has run, so its result must not give way to an error here."""
        self._unreported[receipt] = status
        if len(self._unreported) > _KEPT_REPORTS:
            self._unreported.popitem(last=False)
        try:
            body = {"receipt": receipt, "status": status}
            await self._connection.request("POST", "/v1/outcomes", body, expect=has, repeatable=True)
        except CountersignError as error:
            if is_lost(error):
                return False
        self._unreported.pop(receipt, None)
        return True

    async def flush(self) -> None:
        for receipt, status in self._unreported.copy().items():
            if not await self.report(receipt, status):
                return


def _is_cut_short(error: BaseException) -> bool:
    """Looks at the error, at all that led to it, and at the members of a group."""
    errors: list[BaseException | None] = [error]
    seen = set()
    while errors:
        if (each := errors.pop()) is None or id(each) in seen:
            continue
        seen.add(id(each))
        names = [kind.__name__ for kind in type(each).__mro__]
        if isinstance(each, CountersignError):
            names.append(each.code)
        if not isinstance(each, Exception) or isinstance(each, NeedsAsyncClient) or any(map(_CUT_SHORT.search, names)):
            return True
        errors += [each.__cause__, each.__context__, *(each.exceptions if isinstance(each, ExceptionGroup) else ())]
    return False
