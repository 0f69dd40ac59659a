import asyncio
import math

import agents
import pytest
from agents import Agent, RunContextWrapper, Runner, RunState, ToolGuardrailFunctionOutput, tool_input_guardrail
from conftest import RULES, WRITES, outcome_of
from network import Network
from openai_model import ScriptedModel
from readme import code_under, follow

from countersign import AsyncCountersign, CountersignError
from countersign.openai_agents import function_tool, guard, pending_call

ran = []


def send(context: RunContextWrapper, amount: float = 500, memo: str = "") -> str:
    """Send money."""
    ran.append(amount)
    if memo == "fail":
        raise ValueError("The bank is closed.")
    return f"sent {amount:g}"


def guarded_pay(**options):
    return guard([function_tool(send, name_override="pay", **options)], {"pay": WRITES})


async def hang():
    ran.append("started")
    await asyncio.Event().wait()


CONFIGURATION = {
    "tools": [*guarded_pay().definitions(), *guard([function_tool(hang)], {"hang": WRITES}).definitions()],
    "policy": {"rules": RULES},
}


class Run:
    """Each step builds the agent anew and reads the state from text, as another process would."""

    def __init__(self, tenant, guarded=None, **options):
        ran.clear()
        self.tenant, self.guarded, self.options = tenant, guarded or guarded_pay(), options
        self.session = tenant.open()
        self.url = tenant.url

    async def agent(self):
        session = await AsyncCountersign(url=self.url, key=self.tenant.host_key, retries=0).session(self.session.id)
        return Agent(name="Banker", model=self.model, tools=self.guarded.tools(session, **self.options))

    async def start(self, *calls):
        self.model = ScriptedModel(*calls)
        result = await Runner.run(await self.agent(), "Go.")
        self.saved = result.to_state().to_string()
        self.pending = [await pending_call(item) for item in result.interruptions]
        return result.final_output

    async def resume(self, decide=RunState.approve):
        agent = await self.agent()
        state = await RunState.from_string(agent, self.saved)
        self.pending = [await pending_call(item) for item in state.get_interruptions()]
        for item in state.get_interruptions():
            decide(state, item)
        return (await Runner.run(agent, state)).final_output


async def test_only_a_persons_yes_runs_a_paused_call_and_a_replay_runs_nothing(tenant):
    announced = []
    run = Run(tenant, on_challenge=announced.append)
    assert await run.start(("pay", {"amount": 1}), ("pay", {})) is None
    [pending] = run.pending
    assert (announced[0], pending["tool_call_id"], pending["reasons"][0]["rule"]) == (pending, "call_1", "large")
    assert await run.resume() == f"sent 1|The call is waiting for approval at {pending['challenge']['url']}"
    assert (run.pending, ran) == ([pending], [1])
    tenant.answer(pending["challenge"])
    assert (await run.resume(), run.pending) == ("sent 1|sent 500", [None])
    assert "sent 500" not in await run.resume()
    assert ran == [1, 500]


async def test_the_applications_no_holds_after_a_persons_yes(tenant):
    run = Run(tenant)
    await run.start(("pay", {}))
    tenant.answer(run.pending[0]["challenge"])
    assert (bool(await run.resume(RunState.reject)), ran) == (True, [])


async def test_an_outage_runs_nothing_and_leaves_a_run_paused(tenant):
    run = Run(tenant)
    await run.start(("pay", {}))
    tenant.answer(run.pending[0]["challenge"])
    with Network(tenant.url, [{"path": path, "do": "hold"} for path in ("/v1/evaluate", "/v1/authorize")]) as network:
        run.url = network.url
        with pytest.raises(CountersignError, match="cannot be reached"):
            await run.resume()
        assert "cannot be reached" in await run.start(("pay", {"amount": 1}))
    assert ran == []


@tool_input_guardrail
def anything(_):
    return ToolGuardrailFunctionOutput.allow()


@pytest.mark.parametrize(
    ("accept_edits", "guardrails", "amounts"), [(True, None, [300]), (False, None, []), (True, [anything], [])]
)
async def test_an_edit_runs_if_it_is_accepted_and_passes_no_guardrail_unseen(tenant, accept_edits, guardrails, amounts):
    run = Run(tenant, guarded_pay(tool_input_guardrails=guardrails), accept_edits=accept_edits)
    await run.start(("pay", {}))
    tenant.answer(run.pending[0]["challenge"], arguments={"amount": 300, "memo": ""})
    told = await run.resume()
    assert ran == amounts
    assert ("it ran with /amount set to 300.\nsent 300" if amounts else "Propose it again") in told


async def test_denials_and_errors_reach_the_model(tenant):
    run = Run(tenant, guarded_pay(failure_error_function=lambda _, error: type(error).__name__))
    failing = {"amount": 1, "memo": "fail"}
    told = await run.start(*(("pay", args) for args in [{"amount": 5000}, {"amount": math.nan}, [], failing]))
    assert told == "Too much.|Cannot write a number that is not finite as JSON.|ModelBehaviorError|ValueError"
    assert (ran, outcome_of(run.session, "pay", failing, "call_3")) == ([1], "failed")


async def test_a_tool_that_its_timeout_ends_may_have_acted(tenant):
    # On a busy machine a short timeout can end before the tool has started.
    for timeout in (0.5, 3, 20):
        run = Run(tenant, guard([function_tool(hang, timeout=timeout)], {"hang": WRITES}))
        assert "timed out" in await run.start(("hang", {}))
        if ran:
            break
    assert outcome_of(run.session, "hang", {}, "call_0") == "unknown"


async def test_a_tools_own_need_for_approval_still_pauses(tenant):
    run = Run(tenant, guarded_pay(needs_approval=True))
    assert (await run.start(("pay", {"amount": 1})), run.pending, ran) == (None, [None], [])
    assert await run.resume() == "sent 1"


def test_what_cannot_be_guarded_is_refused(tenant):
    for tool in (agents.function_tool(send), agents.WebSearchTool(), Agent(name="Other").as_tool("other", "")):
        with pytest.raises(TypeError, match="cannot be guarded"):
            guard([tool], {tool.name: WRITES})
    with pytest.raises(TypeError, match="AsyncCountersign"):
        guarded_pay().tools(tenant.open())


def test_the_readmes_example_runs_as_written(service, tmp_path):
    model = 'from openai_model import ScriptedModel\nmodel = ScriptedModel(("refund", {"amount": 500}))'
    printed = follow(service, tmp_path, code_under("Guard a function"), model, code_under("OpenAI Agents SDK"))
    assert printed == ["Refunded 40", "Approve", "Refunded 500"]
