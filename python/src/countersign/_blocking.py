"""The sync client. It has no logic of its own: each method runs the async one over `BlockingIO`."""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

import httpx

from ._client import Client
from ._connection import Connection
from ._formats import Arguments, JsonObject, RunOptions
from ._io import BlockingIO, block
from ._session import AsyncSession

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]) -> Callable[Concatenate[Any, P], T]:
    @functools.wraps(method)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return block(method(self._logic, *args, **kwargs))

    return call


class Session:
    """An agent's session in the hands of its host, from `open_session` or `session`. Threads may share it."""

    def __init__(self, logic: AsyncSession) -> None:
        self._logic = logic
        self.id = logic.id

    def __repr__(self) -> str:
        return f"<Session {self.id}>"

    @property
    def token(self) -> str:
        """The agent's credential. It can propose calls, and can neither attest nor approve anything."""
        return self._logic.token

    def run(self, tool: str, args: Arguments, execute: Callable[[JsonObject], T], **options: Unpack[RunOptions]) -> T:
        """As `AsyncSession.run`, for a tool that is not async.

        session.run("refund", args, lambda approved: refund(**approved), call_id=call_id)
        """
        return block(self._logic.run(tool, args, execute, **options))

    authorize = _blocking(AsyncSession.authorize)
    evaluate = _blocking(AsyncSession.evaluate)
    wait_for_challenge = _blocking(AsyncSession.wait_for_challenge)
    cancel_challenge = _blocking(AsyncSession.cancel_challenge)
    report_influence = _blocking(AsyncSession.report_influence)
    state = _blocking(AsyncSession.state)
    close = _blocking(AsyncSession.close)
    flush = _blocking(AsyncSession.flush)


class Countersign:
    """The service, as one key sees it. The key's roles decide which methods succeed.

        session = Countersign(url=url, key=key).open_session(subject={"id": "ada"}, intent=intent)

    `timeout` is the seconds that one request may take, beyond the time for which a long poll asks. `retries` is how
    many times a request that is safe to repeat is sent again when its answer is lost. `http_client` sends the requests,
    for a proxy or certificates of your own.
    """

    def __init__(
        self, *, url: str, key: str, timeout: float = 10, retries: int = 5, http_client: httpx.Client | None = None
    ) -> None:
        self._logic = Client(Connection(BlockingIO(http_client), url, key, timeout, retries))

    def __repr__(self) -> str:
        return f"<Countersign {self._logic._connection.url}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def open_session(self, *, subject: JsonObject | None = None, intent: JsonObject, **claims: Any) -> Session:
        """As `AsyncCountersign.open_session`."""
        return Session(block(self._logic.open_session(subject=subject, intent=intent, **claims)))

    def session(self, id: str) -> Session:
        """As `AsyncCountersign.session`."""
        return Session(block(self._logic.session(id)))

    get_challenge = _blocking(Client.get_challenge)
    respond = _blocking(Client.respond)
    publish = _blocking(Client.publish)
    flush = _blocking(Client.flush)
    close = _blocking(Client.close)
