"""The table that every client must pass, for both of these. The table says how to read it."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import REPOSITORY
from network import Network

from countersign import ApprovalPending, AsyncCountersign, Countersign, CountersignError

TABLE = json.loads((REPOSITORY / "test/e2e/lost-answers.json").read_text())
CONFIGURATION = TABLE["configuration"]
TOOL_ERRORS = {"fails": ValueError, "times_out": TimeoutError}


def at_once(client, calls):
    """Gives each call's result or error: from threads for the sync client, and from tasks for the async one."""
    if client is Countersign:
        with ThreadPoolExecutor(len(calls)) as threads:
            return [each.exception() or each.result() for each in [threads.submit(call) for call in calls]]

    async def gather():
        return await asyncio.gather(*(call() for call in calls), return_exceptions=True)

    return asyncio.run(gather())


class Scene:
    def __init__(self, tenant, client, network, options):
        self.tenant, self.client, self.network = tenant, client, network
        self.options = {"retries": options.get("retries", 5), "timeout": options.get("timeout_ms", 10_000) / 1000}
        self.id = tenant.open().id
        self.ran = []
        self.take_up()

    def take_up(self):
        countersign = self.client(url=self.network.url, key=self.tenant.host_key, **self.options)
        # A short timeout is meant for the faults, and a busy machine may meet it here too.
        for _ in range(100):
            [self.session] = at_once(self.client, [lambda: countersign.session(self.id)])
            if getattr(self.session, "code", None) != "timeout":
                break

    def follow(self, steps):
        for step in steps:
            if "take_up" in step:
                self.take_up()
            elif "deliver" in step:
                assert json.loads(self.network.held[0]()[1])["outcome"] == step["deliver"]
            elif "answer" in step:
                self.tenant.answer(self.challenge, step["answer"], arguments=step.get("arguments"))
            else:
                self.run(step)

    def run(self, step):
        tool_error = TOOL_ERRORS[step["tool"]]() if "tool" in step else None

        def tool(approved):
            self.ran.append(approved["amount"])
            if tool_error:
                raise tool_error
            return "ran"

        def on_challenge(link):
            self.challenge = link
            self.follow(step.get("on_challenge", []))

        def name_of(end):
            if end is tool_error:
                return "tool_error"
            if not isinstance(end, CountersignError):
                return end
            if isinstance(end, ApprovalPending):
                assert (end.session_id, end.call_id, end.challenge) == (self.id, step["call_id"], self.challenge)
            if "outcome" in step:
                assert [reason.get("outcome") for reason in end.reasons] == [step["outcome"]]
            if "retry_after" in step:
                assert end.retry_after == step["retry_after"]
            return end.code

        options = {name: step[name] for name in step.keys() & {"call_id", "accept_edits"}}
        wait = step["wait_ms"] / 1000 if "wait_ms" in step else None
        gives = step["gives"] if isinstance(step["gives"], list) else [step["gives"]]

        def call():
            return self.session.run("pay", step["run"], tool, wait=wait, on_challenge=on_challenge, **options)

        assert sorted(map(name_of, at_once(self.client, [call] * len(gives))), key=str) == gives


@pytest.mark.parametrize("client", [Countersign, AsyncCountersign])
@pytest.mark.parametrize("case", TABLE["cases"], ids=lambda case: case["name"])
def test_case(tenant, client, case):
    with Network(tenant.url, case.get("faults", [])) as network:
        scene = Scene(tenant, client, network, case.get("client", {}))
        scene.follow(case["steps"])
        assert scene.ran == case["ran"]
        if "keys" in case:
            assert network.letters() == case["keys"]
