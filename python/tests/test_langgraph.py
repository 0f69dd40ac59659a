import asyncio
import enum
import math
from datetime import date
from typing import Annotated

import pytest
from conftest import RULES, WRITES, outcome_of
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolCallId, Tool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import InjectedState, ToolNode, ToolRuntime, create_react_agent
from langgraph.types import Command
from langgraph_model import ScriptedModel
from pydantic import BaseModel, Field, SecretStr
from readme import code_under, follow

from countersign.langgraph import guard

pytestmark = pytest.mark.filterwarnings("ignore:create_react_agent")
ran = []


@tool
def pay(amount: float = 500, memo: str = "") -> str:
    """Send money."""
    ran.append(amount)
    if memo == "fail":
        raise ValueError("The bank is closed.")
    return f"sent {amount:g}"


class Room(enum.Enum):
    SINGLE = "single"


class Stay(BaseModel):
    first_day: date = Field(alias="from")
    room: Room = Field(Room.SINGLE, exclude=True)


@tool(response_format="content_and_artifact")
def book(
    stay: Stay,
    state: Annotated[dict, InjectedState],
    id: Annotated[str, InjectedToolCallId],
    runtime: ToolRuntime,
    config: RunnableConfig,
):
    """Book a room."""
    ran.append((stay.first_day, len(state["messages"]), id, runtime.tool_call_id, config["configurable"]["thread_id"]))
    return "booked", {"key": 1}


@tool
def sign_in(password: SecretStr):
    """Sign in."""
    ran.append(password)


class Refuse(BaseTool):
    name: str = "refuse"
    description: str = "Answers with a command."

    def _run(self, why: str = "closed", run_manager=None):
        return Command(update={"messages": [ToolMessage(why, tool_call_id="call_0", status="error")]})


TOOLS = [pay, book, sign_in, Refuse()]
GUARDED = guard(TOOLS, {each.name: WRITES for each in TOOLS})
CONFIGURATION = {"tools": GUARDED.definitions(), "policy": {"rules": RULES}}


class Run:
    """Each step builds the agent anew, as another process would."""

    def __init__(self, tenant, version, mode):
        ran.clear()
        self.tenant, self.version, self.mode = tenant, version, mode
        self.session = tenant.open()
        self.checkpointer = InMemorySaver()
        self.options = {}

    def start(self, *calls, thread="t"):
        self.calls, self.thread = list(calls), {"configurable": {"thread_id": thread}}
        return self.step({"messages": "Go."})

    def resume(self, answer=None):
        return self.step(Command(resume={pause.id: answer or {"approved": True} for pause in self.pauses}))

    def step(self, input):
        is_async = self.mode == "async"
        session = (
            asyncio.run(self.tenant.take_up(self.session)) if is_async else self.tenant.host.session(self.session.id)
        )
        node = ToolNode(GUARDED.tools(session, **self.options), handle_tool_errors=True)
        model = ScriptedModel(calls=self.calls)
        agent = create_react_agent(model, node, checkpointer=self.checkpointer, version=self.version)
        result = (
            agent.invoke(input, self.thread) if self.mode == "sync" else asyncio.run(agent.ainvoke(input, self.thread))
        )
        self.pauses = result.get("__interrupt__", [])
        self.challenges = [pause.value["challenge"] for pause in self.pauses]
        self.messages = [message for message in result["messages"] if message.type == "tool"]
        return [message.content for message in self.messages]


# Under v1 a turn's calls share a node, and under v2 each has its own.
@pytest.fixture(params=["v1 sync", "v1 async", "v1 sync-session-in-ainvoke", "v2 sync", "v2 async"])
def run(tenant, request):
    return Run(tenant, *request.param.split())


def test_only_a_persons_yes_runs_a_paused_call_and_a_replay_runs_nothing(run):
    assert run.start(("pay", {})) == []
    [challenge] = run.challenges
    assert run.resume() == []
    assert (run.challenges, ran) == ([challenge], [])
    run.tenant.answer(challenge)
    assert run.step(Command(resume={"approved": True})) == ["sent 500"]
    run.start(("pay", {}), thread="replay")
    assert (run.messages[0].status, ran) == ("error", [500])
    assert outcome_of(run.session, "pay", {"amount": 500, "memo": ""}, "call_0") == "succeeded"


def test_calls_beside_paused_ones_keep_their_results(run):
    amounts = [1, 500, 2, 3, 600, 4, 5, 6, 7, 8]
    told = run.start(*(("pay", {"amount": amount}) for amount in amounts))
    for _ in range(2):
        for challenge in run.challenges:
            run.tenant.answer(challenge)
        told = run.resume() if run.pauses else told
    assert told == [f"sent {amount}" for amount in amounts]
    assert sorted(ran) == sorted(amounts)


@pytest.mark.parametrize("is_approved", [False, True])
def test_the_applications_no_withdraws_the_call(run, is_approved):
    run.start(("pay", {}))
    [challenge] = run.challenges
    if is_approved:
        run.tenant.answer(challenge)
    assert run.resume({"approved": False, "reason": "Stop."}) == ["Stop."]
    assert (run.tenant.status(challenge), ran) == ("approved" if is_approved else "cancelled", [])


def test_an_edit_runs_and_the_model_is_told(run):
    edits = []
    run.options = {"accept_edits": True, "on_edit": edits.append}
    run.start(("pay", {}))
    run.tenant.answer(run.challenges[0], arguments={"amount": 300, "memo": ""}, message="Less.")
    [told] = run.resume()
    assert told.startswith("A person edited this call, and it ran with /amount set to 300. They said: ")
    assert (told.splitlines()[-1], ran, edits[0]["input"]["amount"]) == ("sent 300", [300], 300)


def test_denials_and_errors_reach_the_model(run):
    errors = []
    run.options = {"on_error": lambda error, call: errors.append((call["tool_call_id"], error.code))}
    failing = {"amount": 1, "memo": "fail"}
    calls = [("pay", {"amount": 5000}), ("pay", {"amount": math.nan}), ("sign_in", {"password": "x"}), ("pay", failing)]
    told = run.start(*calls, ("pay", {"amount": "many"}))
    assert (told[0], "The bank is closed." in told[3], ran) == ("Too much.", True, [1])
    assert [message.status for message in run.messages] == ["error"] * 5
    assert sorted(errors) == [
        ("call_0", "denied_by_rule"),
        ("call_1", "invalid_arguments"),
        ("call_2", "invalid_arguments"),
    ]
    assert outcome_of(run.session, "pay", failing, "call_3") == "failed"


def test_parsed_values_are_decided_and_injected_ones_are_passed_on(run):
    assert run.start(("book", {"stay": {"from": "2030-01-02"}, "unknown": 1})) == ["booked"]
    assert (ran, run.messages[0].artifact) == ([(date(2030, 1, 2), 2, "call_0", "call_0", "t")], {"key": 1})
    assert outcome_of(run.session, "book", {"stay": {"from": "2030-01-02", "room": "single"}}, "call_0") == "succeeded"


def test_a_class_that_answers_with_an_error_has_failed(run):
    assert run.start(("refuse", {})) == ["closed"]
    assert outcome_of(run.session, "refuse", {"why": "closed"}, "call_0") == "failed"


def test_an_edit_that_parsing_would_change_runs_nothing(tenant):
    run = Run(tenant, "v2", "sync")
    run.options = {"accept_edits": True}
    run.start(("pay", {"amount": 200}))
    run.tenant.answer(run.challenges[0], arguments={"memo": ""})
    assert ("nothing ran" in run.resume()[0], ran) == (True, [])


def test_without_a_checkpointer_the_model_gets_the_link(tenant):
    run, pending = Run(tenant, "v1", "sync"), []
    run.checkpointer, run.options = None, {"on_challenge": pending.append}
    assert run.start(("pay", {})) == [f"The call is waiting for approval at {pending[0]['challenge']['url']}"]
    assert ran == []


def test_a_run_id_keeps_runs_apart_and_attest_sees_the_input(tenant):
    run, seen = Run(tenant, "v2", "sync"), []
    for run_id in ("a", "b" * 300):
        run.options = {"run_id": run_id, "attest": {"pay": lambda input: seen.append(input) or {"facts": {}}}}
        assert run.start(("pay", {"amount": 1}), thread=run_id) == ["sent 1"]
    assert seen[-1] == {"amount": 1, "memo": ""}


def test_what_cannot_be_guarded_is_refused(tenant):
    class Early(Refuse):
        def invoke(self, *_): ...

    for tools, why in [([pay], "no terms"), ([Early()], "overrides invoke"), ([Tool("t", print, "")], "bare string")]:
        with pytest.raises(TypeError, match=why):
            guard(tools, {})
    with pytest.raises(TypeError, match="has no id"):
        GUARDED.tools(tenant.open())[0].invoke({"amount": 1})


def test_the_readmes_example_runs_as_written(service, tmp_path):
    model = 'from langgraph_model import ScriptedModel\nmodel = ScriptedModel(calls=[("refund", {"amount": 500})])'
    printed = follow(service, tmp_path, code_under("Guard a function"), model, code_under("LangGraph"))
    assert printed == ["Refunded 40", "Approve", "Refunded 500"]
