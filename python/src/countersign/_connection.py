"""One key's requests to one service. Every failure leaves as a `CountersignError`."""

import math
import random
import re
import time
from collections.abc import Callable
from urllib.parse import quote

import httpx

from ._answers import is_problem
from ._errors import CountersignError, Refused, is_lost, seconds
from ._formats import JsonObject
from ._io import IO
from ._json import read_json, write_json

# The service repeats a lost receipt for 30 s. A retry starts early enough to arrive within that.
_RETRY_WINDOW = 25


def path_of(collection: str, id: str) -> str:
    # Dots are escaped too, since `..` would lead to another route.
    return f"/v1/{collection}/{quote(id, safe='').replace('.', '%2E')}"


class Connection:
    def __init__(self, io: IO, url: str, key: str, timeout: float, retries: int) -> None:
        self.url = str(url).strip().rstrip("/")
        try:
            parsed = httpx.URL(self.url)
        except httpx.InvalidURL:
            parsed = httpx.URL()
        if parsed.scheme not in ("http", "https") or not parsed.host:
            raise ValueError("The url must start with http:// or https://, and name a host.")
        if parsed.userinfo or parsed.query or parsed.fragment:
            raise ValueError("The url must have no user, password, query or fragment.")
        # Left to httpx, a bad header would be reported as a network error, with the key in its message.
        if not isinstance(key, str) or not re.fullmatch("[ -~]+", key.strip()):
            raise ValueError("The key is missing or malformed.")
        if not 0 < timeout < math.inf or not retries >= 0:
            raise ValueError("timeout must be a number of seconds above 0, and retries must be 0 or more.")
        self.io = io
        self._key = key.strip()
        self._timeout = timeout
        self._retries = retries

    async def request(
        self,
        method: str,
        path: str,
        body: JsonObject | None = None,
        *,
        expect: Callable[[JsonObject], bool],
        repeatable: bool = False,
        headers: dict[str, str] | None = None,
        hold: float = 0,
        timeout: float | None = None,
    ) -> JsonObject:
        """Sends a request, and again for as long as it is `repeatable` and its answer is lost.

        `expect` recognises the route's answer, and `hold` is for how long the service is asked to hold that back.
        """
        content = None if body is None else write_json(body).encode()
        headers = {**(headers or {}), **({"content-type": "application/json"} if content else {})}
        last_start = time.monotonic() + _RETRY_WINDOW
        attempt = 0
        while True:
            try:
                return _read(
                    *await self._send(method, path, headers, content, (timeout or self._timeout) + hold), expect
                )
            except CountersignError as error:
                # Clients that failed together must not all come back together.
                pause = max(0.1 * 2**attempt, error.retry_after or 0) * random.uniform(1, 1.5)
                may_repeat = repeatable and attempt < self._retries and time.monotonic() + pause <= last_start
                if not may_repeat or not is_lost(error):
                    raise
            await self.io.sleep(pause)
            attempt += 1

    async def _send(
        self, method: str, path: str, headers: dict[str, str], content: bytes | None, timeout: float
    ) -> tuple[httpx.Response, bytes]:
        try:
            return await self.io.send(
                method,
                httpx.URL(self.url + path),
                {**headers, "authorization": f"Bearer {self._key}"},
                content,
                timeout,
            )
        except (TimeoutError, httpx.TimeoutException):
            failure = CountersignError("timeout", f"Countersign at {self.url} did not answer in time.")
        except (httpx.HTTPError, OSError) as error:
            # A server that is not HTTP may echo the request, and the error would quote that.
            cause = (
                type(error).__name__ if isinstance(error, httpx.ProtocolError) else str(error) or type(error).__name__
            )
            failure = CountersignError("unreachable", f"Countersign at {self.url} cannot be reached: {cause}")
        # Raised out here so that it does not carry the error of httpx, which holds the request and so the key.
        raise failure


def _read(response: httpx.Response, content: bytes, expect: Callable[[JsonObject], bool]) -> JsonObject:
    try:
        answer = read_json(content.decode())
    except ValueError:
        answer = None
    if not response.is_success and is_problem(answer):
        raise Refused(answer)
    if response.is_success and isinstance(answer, dict) and expect(answer):
        return answer
    raise CountersignError(
        "unexpected_response",
        f"The answer (HTTP {response.status_code}) is not Countersign's.",
        status=response.status_code,
        retry_after=seconds(response.headers.get("retry-after")),
    )
