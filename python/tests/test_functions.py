from datetime import date
from typing import Literal, NotRequired, TypedDict

import pytest
from conftest import RULES, WRITES, outcome_of

from countersign import Denied, guard


class Line(TypedDict):
    sku: str
    count: "NotRequired[int]"


@guard(**WRITES)
def pay(to: str, /, amount: float = 500, *, lines: list[Line] | None = None, speed: Literal["slow", "fast"] = "slow"):
    """Send money."""
    return to, amount, lines, speed


@guard(**WRITES, name="notes.add", facts_schema={"type": "object", "required": ["owner"]})
async def note(tags: dict[str, bool]):
    return tags


CONFIGURATION = {"tools": [pay.definition, note.definition], "policy": {"rules": RULES}}


def test_a_function_runs_once_with_its_own_signature(tenant):
    session, lines = tenant.open(), [{"sku": "a"}]
    call = pay.using(session, call_id="c")
    assert call("ada", 40, lines=lines) == ("ada", 40, lines, "slow")
    with pytest.raises(Denied) as replay:
        call("ada", 40, lines=lines)
    assert (replay.value.code, pay.definition["description"]) == ("already_consumed", "Send money.")


def test_defaults_are_decided_and_can_be_edited(tenant):
    def edit(link):
        tenant.answer(link, arguments={"to": "ada", "amount": 300, "lines": None, "speed": "slow"})

    assert pay.using(tenant.open(), on_challenge=edit, accept_edits=True)("ada") == ("ada", 300, None, "slow")


@pytest.mark.parametrize("wrong", [{"amount": "40"}, {"speed": "now"}, {"lines": [{"count": 1}]}, {"lines": {}}])
def test_the_service_holds_a_call_to_the_type_hints(tenant, wrong):
    with pytest.raises(Denied) as denied:
        pay.using(tenant.open())("ada", **{"amount": 40, **wrong})
    assert denied.value.code == "invalid_arguments"


async def test_an_async_function_is_awaited(tenant):
    session = tenant.open()
    call = note.using(await tenant.take_up(session), call_id="c", facts={"owner": "ada"})
    assert await call({"a": True}) == {"a": True}
    assert outcome_of(session, "notes.add", {"tags": {"a": True}}, "c") == "succeeded"


def test_misuse_runs_nothing_and_says_what_to_do(tenant):
    def dated(day: date): ...

    with pytest.raises(TypeError, match=r"pay\.using\(session\)"):
        pay("ada")
    with pytest.raises(TypeError, match="needs an AsyncSession"):
        note.using(tenant.open())
    with pytest.raises(TypeError, match="give input_schema"):
        guard(**WRITES)(dated)
    with pytest.raises(TypeError, match="hides the names"):
        guard(**WRITES)(lambda **anything: None)
