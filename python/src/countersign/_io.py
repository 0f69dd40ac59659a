"""All that differs between the sync and the async client: how to send, to sleep, and to get a function's result.

The logic is written once, as coroutines over an `IO`. Those of `BlockingIO` never suspend, so `block` runs the logic to
its end in the caller's thread, with no event loop.
"""

import asyncio
import inspect
import os
import time
from collections.abc import Awaitable, Coroutine
from typing import Any, TypeVar, cast

import httpx

T = TypeVar("T")


def block(logic: Coroutine[Any, Any, T]) -> T:
    try:
        logic.send(None)
    except StopIteration as end:
        return cast(T, end.value)
    logic.close()
    raise RuntimeError("The sync client cannot wait for an event loop.")


def _pool_options(url: httpx.URL) -> dict[str, Any]:
    return {
        # Each wait for a person holds a connection. An idle one is dropped before a server would close it.
        "limits": httpx.Limits(max_connections=None, keepalive_expiry=2),
        # A proxy from the environment could not reach this machine's service, and would be shown the key.
        "trust_env": url.host not in ("localhost", "127.0.0.1", "::1"),
    }


class AsyncIO:
    def __init__(self, given: httpx.AsyncClient | None) -> None:
        if not isinstance(given, httpx.AsyncClient | None):
            raise TypeError("http_client must be an httpx.AsyncClient.")
        self._given = given
        # Connections belong to an event loop, and a program may call `asyncio.run` many times.
        self._pools: dict[asyncio.AbstractEventLoop, httpx.AsyncClient] = {}

    async def send(
        self, method: str, url: httpx.URL, headers: dict[str, str], body: bytes | None, timeout: float
    ) -> tuple[httpx.Response, bytes]:
        loop = asyncio.get_running_loop()
        client = self._given or self._pools.get(loop)
        if client is None:
            self._pools = {each: pool for each, pool in self._pools.items() if not each.is_closed()}
            client = self._pools[loop] = httpx.AsyncClient(**_pool_options(url))
        async with asyncio.timeout(timeout):
            response = await client.request(
                method, url, headers=headers, content=body, timeout=None, follow_redirects=False
            )
        return response, response.content

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def result_of(self, returned: T | Awaitable[T]) -> T:
        while inspect.isawaitable(returned):
            returned = await returned
        return returned

    async def close(self) -> None:
        if pool := self._pools.pop(asyncio.get_running_loop(), None):
            await pool.aclose()


class BlockingIO:
    def __init__(self, given: httpx.Client | None) -> None:
        if not isinstance(given, httpx.Client | None):
            raise TypeError("http_client must be an httpx.Client.")
        self._given = given
        # By process: after a fork, two that shared a connection could read each other's receipts.
        self._pools: dict[int, httpx.Client] = {}

    async def send(
        self, method: str, url: httpx.URL, headers: dict[str, str], body: bytes | None, timeout: float
    ) -> tuple[httpx.Response, bytes]:
        client = self._given or self._pools.get(os.getpid())
        if client is None:
            client = self._pools.setdefault(os.getpid(), httpx.Client(**_pool_options(url)))
        deadline = time.monotonic() + timeout
        parts = []
        with client.stream(
            method, url, headers=headers, content=body, timeout=timeout, follow_redirects=False
        ) as response:
            # The timeout of httpx is for each read, which a body that trickles never meets.
            for part in response.iter_bytes():
                if time.monotonic() > deadline:
                    raise TimeoutError
                parts.append(part)
        return response, b"".join(parts)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251

    async def result_of(self, returned: T | Awaitable[T]) -> T:
        if not inspect.isawaitable(returned):
            return returned
        if inspect.iscoroutine(returned):
            returned.close()
        raise NeedsAsyncClient

    async def close(self) -> None:
        if pool := self._pools.pop(os.getpid(), None):
            pool.close()


class NeedsAsyncClient(TypeError):
    def __init__(self, message: str = "The sync client cannot await an async function. Use AsyncCountersign.") -> None:
        super().__init__(message)


IO = AsyncIO | BlockingIO
