from collections.abc import Callable
from typing import Any, Self

import httpx

from ._answers import has, is_challenge, is_session
from ._connection import Connection, path_of
from ._errors import CountersignError
from ._formats import JsonObject, without_none
from ._io import AsyncIO
from ._outcomes import Outcomes
from ._session import AsyncSession


class Client:
    """The methods of both clients."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._outcomes = Outcomes(connection)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._connection.url}>"

    async def open_session(
        self, *, subject: JsonObject | None = None, intent: JsonObject, **claims: Any
    ) -> AsyncSession:
        """Opens a session for a subject whom the host has authenticated, or whom `subject_token` proves.

        `claims` are the other fields of `POST /v1/sessions`, such as `external_id`, `workspace` and `ttl="15m"`.
        """
        body = without_none({"subject": subject, "intent": intent, **claims})
        state = await self._connection.request(
            "POST", "/v1/sessions", body, expect=is_session, repeatable="external_id" in body
        )
        return AsyncSession(self._connection, self._outcomes, state)

    async def session(self, id: str) -> AsyncSession:
        """Takes up an open session, in any process. Raises `session_ended` if it is closed or has expired."""
        return AsyncSession(self._connection, self._outcomes, await self._get(path_of("sessions", id), is_session))

    async def get_challenge(self, id: str) -> JsonObject:
        """A challenge as it is now: what to show the person who is asked."""
        return await self._get(path_of("challenges", id), is_challenge)

    async def respond(self, /, id: str, *, verdict: str, digest: str, **fields: Any) -> JsonObject:
        """Answers a challenge with `approve` or `reject`, under an approver's or a relay's key.

        `digest` must be that of the challenge which the person was shown. `fields` are the route's others, such as
        `message`, a relay's `approver`, and `arguments` for an edit.
        """
        body = without_none({"verdict": verdict, "digest": digest, **fields})
        return await self._connection.request(
            "POST", f"{path_of('challenges', id)}/responses", body, expect=is_challenge
        )

    async def publish(
        self, configuration: JsonObject, *, keep_tools: bool = False, if_release: int | None = None
    ) -> JsonObject:
        """Publishes a configuration under an admin's key, whole or not at all, in place of the active release.

        Tools that it lacks are removed, unless `keep_tools` makes that the error `tools_removed`. `if_release` is the
        number of the release that it must replace. A refusal's `problem["errors"]` lists every fault.
        """
        if keep_tools:
            compared = await self._expect_tools_kept(configuration)
            if_release = compared if if_release is None else if_release
        return await self._connection.request(
            "POST",
            "/v1/releases",
            without_none({**configuration, "invariants": None}),
            expect=lambda answer: has(answer, release=int),
            headers=None if if_release is None else {"if-match": f'"{if_release:d}"'},
        )

    async def flush(self) -> None:
        """As a session's `flush`."""
        await self._outcomes.flush()

    async def close(self) -> None:
        """Closes the idle connections, but not an `http_client` that was given. Sessions stay open."""
        await self._connection.io.close()

    async def _expect_tools_kept(self, configuration: JsonObject) -> int:
        """Gives the release that the publication must replace for the comparison to hold."""
        releases = await self._get("/v1/releases", lambda answer: has(answer, items=list))
        active = next((release for release in releases["items"] if release["active"]), None)
        if not active:
            return 0
        registry = await self._get(f"/v1/registry/{active['registry_version']}", lambda answer: has(answer, tools=list))
        kept = {tool.get("name") for tool in configuration.get("tools", [])}
        if removed := [tool["name"] for tool in registry["tools"] if tool["name"] not in kept]:
            message = (
                f"Nothing was published. This configuration lacks tools of the active release: {', '.join(removed)}."
            )
            raise CountersignError("tools_removed", message)
        return int(active["release"])

    async def _get(self, path: str, expect: Callable[[JsonObject], bool]) -> JsonObject:
        return await self._connection.request("GET", path, expect=expect, repeatable=True)


class AsyncCountersign(Client):
    """The service as one key sees it, for asyncio. It takes what `Countersign` does.

    session = await AsyncCountersign(url=url, key=key).open_session(subject={"id": "ada"}, intent=intent)
    """

    def __init__(
        self, *, url: str, key: str, timeout: float = 10, retries: int = 5, http_client: httpx.AsyncClient | None = None
    ) -> None:
        super().__init__(Connection(AsyncIO(http_client), url, key, timeout, retries))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
