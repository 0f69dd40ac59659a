import asyncio
import enum
import math
import os
import pickle
import socket
import time
import traceback
from datetime import date
from decimal import Decimal

import httpx
import pytest
from conftest import EVERYTHING, RULES, WRITES, Tenant, outcome_of
from network import Network

from countersign import ApprovalPending, AsyncCountersign, Countersign, CountersignError, Denied, Refused

CONFIGURATION = {
    "tools": [
        {"name": name, "inputSchema": {"type": "object"}, **WRITES} for name in ("pay", "echo", "refund", "note")
    ],
    "policy": {
        "rules": [
            *RULES,
            {"id": "ask", "effect": "confirm", "tools": ["refund", "note"], "approval": {"editable": ["/a~1b", "/n"]}},
            {"id": "unpaid", "effect": "deny", "tools": ["refund"], "when": {"expr": "!facts.paid"}},
        ]
    },
}
SMALL, LARGE = {"amount": 40}, {"amount": 500}


def echo(approved):
    return approved


def never(_):
    pytest.fail("The tool ran.")


def error_of(call, *args, **options):
    with pytest.raises(CountersignError) as caught:
        call(*args, **options)
    return caught.value


def pending_of(session, tool="pay", args=LARGE):
    pending = error_of(session.run, tool, args, never, call_id="c", wait=0)
    assert isinstance(pending, ApprovalPending)
    return pending


def test_a_denial_has_its_rule_and_message(tenant):
    denied = error_of(tenant.open().run, "pay", {"amount": 5000}, never)
    assert isinstance(denied, Denied)
    assert (denied.code, str(denied), denied.reasons[0]["rule"]) == ("denied_by_rule", "Too much.", "cap")


def test_the_tool_gets_an_exact_copy(tenant):
    numbers = [2**53 + 1, 2**64 - 1, -(2**63), 1.0, -0.0, 0.1, 1e21, 2.0**53 + 2, 5e-324, True, None]
    args = {"numbers": numbers, "text": 'é\U0001f600\u2028\x00"\\', "__proto__": {"": []}}
    approved = tenant.open().run("echo", args, echo)
    assert repr(approved) == repr(args)
    assert approved["numbers"] is not numbers


def test_the_callers_later_changes_do_not_reach_the_tool(tenant):
    args = {"amount": 500}

    def on_challenge(link):
        args["amount"] = 900
        tenant.answer(link)

    assert tenant.open().run("pay", args, echo, on_challenge=on_challenge) == LARGE


def test_megabytes_of_quotes_fit(tenant):
    args = {"text": '"' * 3_000_000}
    assert tenant.open().run("echo", args, echo) == args


CYCLE = []
CYCLE.append(CYCLE)
INEXACT = [
    math.nan,
    math.inf,
    2**64,
    -(2**63) - 1,
    {1: 2},
    {None: 2},
    "\ud800",
    "\ud83d\ude00",
    {"\udc00": 1},
    (1,),
    {1},
]
INEXACT += [b"a", Decimal(1), date.min, enum.IntEnum("N", "a").a, enum.StrEnum("S", "a").a, CYCLE]


@pytest.mark.parametrize("value", INEXACT, ids=ascii)
def test_what_json_would_change_is_refused(tenant, value):
    with pytest.raises(TypeError, match=r"Cannot write .* as JSON"):
        tenant.open().run("echo", {"value": value}, never)


@pytest.mark.parametrize(
    "text", ['{"a":1,"a":2}', '{"a":NaN}', '{"a":1e400}', '{"a":"\\ud800"}', "[]", "{", "\ufeff{}"]
)
def test_a_models_text_that_is_not_strict_is_denied(tenant, text):
    assert error_of(tenant.open().run, "echo", text, never, facts=lambda _: {}).code == "invalid_arguments"


def test_facts_are_fresh_after_an_approval(tenant):
    paid = iter([True, False])
    options = {"facts": lambda _: {"paid": next(paid)}, "on_challenge": tenant.answer}
    assert error_of(tenant.open().run, "refund", {}, never, **options).reasons[0]["rule"] == "unpaid"


def test_an_edit_changes_only_what_it_names_and_has_its_own_facts(tenant):
    args = {"a/b": [1, {"gone": 1, "kept": 2.5}], "n": 1, "id": 2**63}
    edited = {"a/b": [None, {"kept": 2.5, "new": 2**53 + 1}], "id": 2**63}
    seen, edits = [], []
    approved = tenant.open().run(
        "refund",
        args,
        echo,
        facts=lambda args: seen.append(args) or {"paid": True},
        on_challenge=lambda link: tenant.answer(link, arguments=edited),
        accept_edits=True,
        on_edit=edits.append,
    )
    assert (approved, seen, [edit["approver"] for edit in edits]) == (edited, [args, edited], ["grace"])


def test_a_rejection_has_the_persons_message(tenant):
    options = {"on_challenge": lambda link: tenant.answer(link, "reject", message="Not today.")}
    assert "Not today." in str(error_of(tenant.open().run, "pay", LARGE, never, **options))


def test_a_cancelled_challenge_denies(tenant):
    session = tenant.open()
    options = {"on_challenge": lambda link: session.cancel_challenge(link["id"])}
    assert error_of(session.run, "pay", LARGE, never, **options).code == "challenge_cancelled"


def caused_by(cause):
    error = RuntimeError("The bank's client gave up.")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "outcome"),
    [
        (KeyboardInterrupt(), "unknown"),
        (SystemExit(), "unknown"),
        (ConnectionResetError(), "unknown"),
        (httpx.ReadTimeout(""), "unknown"),
        (httpx.RemoteProtocolError(""), "unknown"),
        (caused_by(BrokenPipeError()), "unknown"),
        (caused_by(asyncio.CancelledError()), "unknown"),
        (ExceptionGroup("", [ValueError(), TimeoutError()]), "unknown"),
        (caused_by(ConnectionRefusedError()), "failed"),
        (ValueError("timeout"), "failed"),
    ],
    ids=repr,
)
def test_only_a_tool_that_failed_by_itself_has_failed(tenant, error, outcome):
    def tool(_):
        raise error

    session = tenant.open()
    with pytest.raises(type(error)) as caught:
        session.run("pay", SMALL, tool, call_id="c")
    assert caught.value is error
    assert outcome_of(session, "pay", SMALL, "c") == outcome


def test_work_that_is_yet_to_be_done_has_not_succeeded(tenant):
    async def tool(_):
        pytest.fail("The tool ran.")

    session = tenant.open()
    for execute in (tool, lambda approved: tool(approved)):
        # The first is refused before anything is spent, or the second would be denied.
        with pytest.raises(TypeError, match="AsyncCountersign"):
            session.run("pay", SMALL, execute, call_id="c")
    assert list(session.run("pay", SMALL, lambda approved: (key for key in approved), call_id="d")) == ["amount"]
    assert [outcome_of(session, "pay", SMALL, id) for id in "cd"] == ["unknown", "unknown"]


async def test_async_functions_are_awaited_and_a_timeout_leaves_the_outcome_unknown(tenant):
    async def facts(_):
        return {"paid": True}

    async def on_challenge(link):
        tenant.answer(link)

    async def hang(_):
        timeout.reschedule(0)
        await asyncio.Event().wait()

    opened = tenant.open()
    session = await tenant.take_up(opened)
    options = {"facts": facts, "on_challenge": on_challenge, "call_id": "c"}
    assert await session.run("refund", {}, lambda _: asyncio.sleep(0, "done"), **options) == "done"
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(None) as timeout:
            await session.run("pay", SMALL, hang, call_id="d")
    assert (outcome_of(opened, "refund", {}, "c"), outcome_of(opened, "pay", SMALL, "d")) == ("succeeded", "unknown")


async def test_cancelling_a_wait_cancels_its_challenge(tenant):
    session, links = await tenant.take_up(tenant.open()), asyncio.Queue()
    running = asyncio.create_task(session.run("pay", LARGE, never, on_challenge=links.put))
    link = await links.get()
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert tenant.status(link) == "cancelled"


def test_an_async_session_outlives_its_event_loop(tenant):
    session = asyncio.run(tenant.take_up(tenant.open()))
    assert [asyncio.run(session.run("pay", SMALL, echo)) for _ in range(2)] == [SMALL, SMALL]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_cannot_claim_its_parents_receipt(tenant):
    with Network(tenant.url, [{"path": "/v1/authorize", "times": 1, "do": "hold"}]) as network:
        session = Countersign(url=network.url, key=tenant.host_key).session(tenant.open().id)
        tenant.answer(pending_of(session).challenge)
        network.held[0]()
        if (child := os.fork()) == 0:
            try:
                os._exit(error_of(session.run, "pay", LARGE, never, call_id="c").code != "already_consumed")
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
        assert session.run("pay", LARGE, echo, call_id="c") == LARGE


def test_flush_sends_a_report_that_was_lost(tenant):
    with Network(tenant.url, [{"path": "/v1/outcomes", "times": 1, "do": "hold"}]) as network:
        session = Countersign(url=network.url, key=tenant.host_key, retries=0).session(tenant.open().id)
        session.run("pay", SMALL, echo, call_id="c")
        assert outcome_of(session, "pay", SMALL, "c") == "unknown"
        session.flush()
        assert outcome_of(session, "pay", SMALL, "c") == "succeeded"


def test_a_session_is_influenced_and_closed(tenant):
    session = tenant.open()
    session.report_influence(kind="retrieval", labels=["untrusted"])
    assert "untrusted" in str(session.state())
    assert session.close()["status"] == "closed"
    assert error_of(session.run, "pay", SMALL, never).code == "session_ended"
    assert error_of(tenant.host.session, session.id).code == "session_ended"


def test_an_intent_that_was_renewed_elsewhere_ends_the_old_object(tenant):
    session = tenant.open()
    tenant.post(tenant.host_key, f"/v1/sessions/{session.id}/intent", intent=EVERYTHING)
    assert error_of(session.run, "pay", SMALL, never).code == "session_ended"
    assert tenant.host.session(session.id).run("pay", SMALL, echo) == SMALL


@pytest.mark.parametrize("is_clock_behind", [False, True])
def test_a_token_that_ends_before_its_session_is_replaced(service, monkeypatch, is_clock_behind):
    tenant = Tenant(service)
    long = {"id": "long", "effect": "confirm", "tools": ["note"], "approval": {"ttl": "2d"}}
    tenant.admin.publish({**CONFIGURATION, "policy": {"rules": [RULES[0], long]}})
    ended = {"outcome": "deny", "reasons": [{"code": "session_ended", "message": ""}]}
    faults = [{"path": "/v1/authorize", "after": 1, "times": 1, "do": "change", "set": ended}]
    with Network(tenant.url, faults if is_clock_behind else []) as network:
        session = Countersign(url=network.url, key=tenant.host_key).session(tenant.open().id)
        first = session.token
        tenant.answer(pending_of(session, "note", {}).challenge)
        if not is_clock_behind:
            later = time.time() + 9 * 3600
            monkeypatch.setattr(time, "time", lambda: later)
        assert session.run("note", {}, echo, call_id="c") == {}
        assert session.token != first


def test_publishing_can_keep_tools_and_name_its_release(service):
    admin = Tenant(service).admin
    release = admin.publish(CONFIGURATION, keep_tools=True)["release"]
    fewer = {"tools": CONFIGURATION["tools"][:1], "policy": {"rules": RULES}}
    assert error_of(admin.publish, fewer, keep_tools=True).code == "tools_removed"
    assert error_of(admin.publish, fewer, if_release=release + 1).code == "release_changed"
    assert error_of(admin.publish, {**fewer, "tools": [{}]}).message.count("\n/tools/0") > 0
    assert sorted(admin.publish(fewer, if_release=release)["removed_tools"]) == ["echo", "note", "refund"]


def test_credentials_are_in_no_repr_or_error(tenant):
    session = tenant.open()
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        down = Countersign(url=f"http://127.0.0.1:{unused.getsockname()[1]}", key=tenant.host_key, retries=0)
        errors = [error_of(down.session, session.id), pending_of(session), error_of(tenant.host.publish, CONFIGURATION)]
    assert [(type(error), error.code) for error in errors] == [
        (CountersignError, "unreachable"),
        (ApprovalPending, "approval_pending"),
        (Refused, "forbidden"),
    ]
    with pytest.raises(ValueError, match="malformed") as malformed:
        Countersign(url=tenant.url, key=f"{tenant.host_key}\nx")
    twin = AsyncCountersign(url=tenant.url, key=tenant.host_key)
    shown = [tenant.host, vars(tenant.host), twin, vars(twin), session, vars(session), session.state(), session.close()]
    text = repr([shown, [(vars(error), traceback.format_exception(error)) for error in [*errors, malformed.value]]])
    assert tenant.host_key not in text
    assert session.token not in text
    assert errors[0].__context__ is None


def test_errors_survive_pickling(tenant):
    session = tenant.open()
    for error in (pending_of(session), error_of(session.run, "pay", {"amount": 5000}, never)):
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))


def test_misuse_is_named_before_any_request(tenant):
    session = tenant.open()
    with pytest.raises(TypeError, match="no option 'callId'"):
        session.run("pay", SMALL, never, callId="c")
    for execute in (None, lambda: None, lambda approved, receipt: None):
        with pytest.raises(TypeError, match="one argument"):
            session.run("pay", SMALL, execute)
    with pytest.raises(TypeError, match="must be a dict"):
        session.run("pay", [], never)
    for wait in (-1, math.nan, "5s", True):
        with pytest.raises(ValueError, match="seconds"):
            session.run("pay", SMALL, never, wait=wait)
    for url in ("localhost:8787", "", "http://", "http://user:secret@localhost"):
        with pytest.raises(ValueError, match="The url must"):
            Countersign(url=url, key="k")
