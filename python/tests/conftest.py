"""A real `countersign serve`, from the repository's build, and a tenant on it for each test module."""

import asyncio
import inspect
import json
import os
import subprocess
import uuid
from pathlib import Path

import httpx
import pytest

from countersign import AsyncCountersign, Countersign

# Before either framework is imported, so that neither sends traces anywhere.
os.environ.update(OPENAI_AGENTS_DISABLE_TRACING="1", LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")

REPOSITORY = Path(__file__).parents[2]
EVERYTHING = {"tools": "*", "capabilities": "*", "resources": "*"}
WRITES = {"capabilities": ["data.write"], "effect": "write"}
RULES = [
    {"id": "all", "effect": "allow", "tools": "*"},
    {
        "id": "large",
        "effect": "confirm",
        "tools": ["pay"],
        "when": {"expr": "args.amount > 100"},
        "approval": {"editable": ["/amount"]},
    },
    {"id": "cap", "effect": "deny", "tools": ["pay"], "when": {"expr": "args.amount > 1000"}, "message": "Too much."},
]


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    command = ["node", REPOSITORY / "dist/cli/main.js", "serve", "--json", "--data", data, "--port", "0"]
    environment = {**os.environ, "XDG_STATE_HOME": str(tmp_path_factory.mktemp("state"))}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as server:
        try:
            assert server.stdout.readline(), "countersign serve did not start. Run `npm run build` first."
            yield json.loads((data / "credentials.json").read_text())
        finally:
            server.terminate()


class Tenant:
    def __init__(self, service):
        self.url = service["url"]
        self.admin_key = self.post(service["root_key"], "/v1/tenants", id=f"t-{uuid.uuid4()}")["admin_key"]
        self.host_key = self.post(self.admin_key, "/v1/keys", name="host", roles=["host", "executor"])["key"]
        approver_key = self.post(self.admin_key, "/v1/keys", name="grace", roles=["approver"], principal="grace")["key"]
        self.admin, self.host, self.approver = (
            Countersign(url=self.url, key=key) for key in (self.admin_key, self.host_key, approver_key)
        )

    def post(self, key, path, **body):
        headers = {"authorization": f"Bearer {key}"}
        return (
            httpx.post(self.url + path, json=body, headers=headers, timeout=60, trust_env=False)
            .raise_for_status()
            .json()
        )

    def open(self, **claims):
        return self.host.open_session(subject={"id": str(uuid.uuid4())}, intent=EVERYTHING, **claims)

    async def take_up(self, session):
        return await AsyncCountersign(url=self.url, key=self.host_key).session(session.id)

    def answer(self, challenge, verdict="approve", **fields):
        digest = self.approver.get_challenge(challenge["id"])["digest"]
        self.approver.respond(challenge["id"], verdict=verdict, digest=digest, **fields)

    def status(self, challenge):
        return self.host.get_challenge(challenge["id"])["status"]


@pytest.fixture(scope="module")
def tenant(service, request):
    """It has the module's `CONFIGURATION` published."""
    made = Tenant(service)
    made.admin.publish(request.module.CONFIGURATION)
    return made


def outcome_of(session, tool, args, call_id):
    [reason] = session.authorize(tool, args, call_id=call_id)["reasons"]
    assert reason["code"] == "already_consumed"
    return reason["outcome"]


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs an async test in a loop of its own."""
    test = pyfuncitem.obj
    if not inspect.iscoroutinefunction(test):
        return None
    asyncio.run(test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}))
    return True
