"""The adapter for LangGraph and LangChain's agents. It needs the extra `langgraph`.

It reads some internal names of both. If one changes, a call fails or does not pause. None can run a call unauthorized,
since the only way to the tool leads through the gate.
"""

import functools
import inspect
import json
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, Tool
from langchain_core.tools.base import _get_runnable_config_param
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.func import task
from langgraph.types import Command, interrupt
from pydantic import BaseModel, PrivateAttr

from ._errors import CountersignError
from ._formats import JsonObject
from ._gate import Adapted, EditedCall, FrameworkCall, Gate, Guarded, GuardOptions, ToolCall, unguardable
from ._io import block

__all__ = ["EditedCall", "GuardOptions", "Guarded", "ToolCall", "guard"]


def guard(tools: Sequence[BaseTool], terms: Mapping[str, Mapping[str, Any]]) -> Guarded[BaseTool]:
    """Puts tools behind Countersign, each with the terms under its name.

        guarded = guard([refund], {"refund": {"capabilities": ["data.write"], "effect": "write"}})
        graph.add_node("tools", ToolNode(guarded.tools(session)))

    A call that may not run is answered by a `ToolMessage` with the status `error`. One that needs a person interrupts
    the graph with a `PendingCall`. Resuming with `{"approved": True}` only has the service asked again. Any other
    answer withdraws the call, and its `reason` goes to the model.
    """
    return Guarded([_adapt(tool) for tool in tools], terms)


def _adapt(tool: BaseTool) -> Adapted[BaseTool]:
    if not isinstance(tool, BaseTool):
        raise unguardable(getattr(tool, "__name__", type(tool).__name__), "it is not a LangChain tool")
    if isinstance(tool, Tool):
        raise unguardable(tool.name, "it takes a bare string. Make it with @tool")
    for method in ("invoke", "ainvoke", "run", "arun"):
        if getattr(type(tool), method) not in (getattr(BaseTool, method), getattr(StructuredTool, method)):
            raise unguardable(tool.name, f"it overrides {method}, which would come before the gate")
    # Without a schema nothing is parsed, and the defaults would run unseen.
    parser = tool if tool.args_schema is not None else tool.model_copy(update={"args_schema": tool.get_input_schema()})
    shown, whole = parser.tool_call_schema, parser.args_schema
    injected = set(parser._injected_args_keys)
    if isinstance(shown, dict):
        schema = shown
    elif isinstance(whole, type) and issubclass(whole, BaseModel):
        schema = shown.model_json_schema()
        injected |= whole.model_fields.keys() - shown.model_fields.keys()
    else:
        raise unguardable(tool.name, "its schema is neither JSON Schema nor a model of Pydantic 2")

    def behind(gate: Gate) -> BaseTool:
        if not gate.is_async and isinstance(tool, StructuredTool) and tool.func is None:
            raise TypeError(f"The tool {tool.name} is async, so it needs a session of AsyncCountersign.")
        function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
        fields = {name: getattr(parser, name) for name in BaseTool.model_fields}
        guarded = _GuardedTool(**fields, func=function and _annotations_of(function))
        guarded._parts = _Parts(tool, parser, frozenset(injected), gate)
        return guarded

    return Adapted(tool.name, tool.description, lambda: schema, behind)


def _annotations_of(function: Callable[..., Any]) -> Callable[..., NoReturn]:
    @functools.wraps(function)
    def refuse(*_: object, **__: object) -> NoReturn:
        raise TypeError("A guarded tool runs only when it is invoked with a tool call.")

    return refuse


@dataclass(frozen=True)
class _Parts:
    tool: BaseTool
    parser: BaseTool
    injected: frozenset[str]
    """The arguments that the graph supplies, such as its state. They are not the model's, and are not decided."""
    gate: Gate


class _GuardedTool(BaseTool):
    func: Callable[..., Any] | None = None
    """A `ToolNode` reads from this function's annotations what to inject."""
    _parts: _Parts = PrivateAttr()

    def run(self, *args: Any, **kwargs: Any) -> Any:
        if self._parts.gate.is_async:
            raise TypeError("These tools have an AsyncSession, so the graph must be run with ainvoke or astream.")
        run = super().run
        if not _shares_node(kwargs.get("config")):
            return run(*args, **kwargs)
        return _as_task(lambda: run(*args, **_within_task(kwargs)), kwargs).result()

    async def arun(self, *args: Any, **kwargs: Any) -> Any:
        run = super().arun
        if not _shares_node(kwargs.get("config")):
            return await run(*args, **kwargs)

        async def act() -> Any:
            return await run(*args, **_within_task(kwargs))

        return await _as_task(act, kwargs)

    def _to_args_and_kwargs(self, tool_input: str | JsonObject, tool_call_id: str | None) -> tuple[Any, JsonObject]:
        """Parses as the tool does, so that the gate sees the values that will run."""
        parser, injected = self._parts.parser, self._parts.injected
        if isinstance(tool_input, str):
            raise TypeError(f"Invoke {self.name} with a tool call. Bare arguments have no id, and could be a replay.")

        def split(args: JsonObject) -> tuple[JsonObject, JsonObject]:
            parsed = parser._to_args_and_kwargs(args, tool_call_id)[1]
            own = {name: value for name, value in parsed.items() if name not in injected}
            return own, {name: parsed[name] for name in parsed.keys() & injected}

        def parse(edited: JsonObject) -> JsonObject:
            return split({**edited, **{name: tool_input[name] for name in tool_input.keys() & injected}})[0]

        input, supplied = split(dict(tool_input))
        return (FrameworkCall(tool_call_id, input, parse), supplied), {}

    def _run(self, call: FrameworkCall, supplied: JsonObject, config: RunnableConfig, run_manager: Any = None) -> Any:
        method = self._parts.tool._run
        return block(self._act(call, method, {**supplied, **_context(method, config, run_manager)}, config))

    async def _arun(
        self, call: FrameworkCall, supplied: JsonObject, config: RunnableConfig, run_manager: Any = None
    ) -> Any:
        if not self._parts.gate.is_async:
            return await super()._arun(call, supplied, config=config, run_manager=run_manager)
        tool = self._parts.tool
        # The default `_arun` passes its arguments on to `_run`.
        context = _context(tool._run if type(tool)._arun is BaseTool._arun else tool._arun, config, run_manager)
        return await self._act(call, tool._arun, {**supplied, **context}, config)

    async def _act(
        self, call: FrameworkCall, method: Callable[..., Any], more: JsonObject, config: RunnableConfig
    ) -> Any:
        gate, has_artifact = self._parts.gate, self.response_format == "content_and_artifact"

        def split(result: Any) -> tuple[Any, ...]:
            return result if has_artifact and isinstance(result, tuple) and result else (result,)

        withdrawn = await _pause(gate, call) if _can_pause(config) else None
        ended = withdrawn or await gate.run(
            call, lambda input: method(**input, **more), lambda result: _is_error(split(result)[0])
        )
        if isinstance(ended, CountersignError):
            # Returned and not raised, because a tool's error ends the run.
            message = ToolMessage(ended.message, name=self.name, tool_call_id=call.id or "", status="error")
            return (message, None) if has_artifact else message
        result, note = ended
        if note is None:
            return result
        content, *rest = split(result)
        return (_with_note(content, note, call.id), *rest) if rest else _with_note(content, note, call.id)


def _context(method: Callable[..., Any], config: RunnableConfig, run_manager: Any) -> JsonObject:
    """What `BaseTool.run` would pass to this method beside the arguments."""
    context = {"run_manager": run_manager} if "run_manager" in inspect.signature(method).parameters else {}
    name = _get_runnable_config_param(method)
    return {**context, name: config} if name else context


def _can_pause(config: RunnableConfig | None) -> bool:
    configurable = (config or {}).get("configurable", {})
    return bool(configurable.get("__pregel_checkpointer")) and configurable.get("thread_id") is not None


async def _pause(gate: Gate, call: FrameworkCall) -> CountersignError | None:
    """Interrupts if the call needs a person, and gives an error if the application has withdrawn it."""
    # A resumed tool starts from the top, and `interrupt` returns each earlier answer before it raises. They are read
    # first, since the application's no must hold even if a person has said yes in the meantime.
    while True:
        try:
            answer = interrupt(None)
        except GraphInterrupt:
            break
        answer = answer if isinstance(answer, Mapping) else {}
        if answer.get("approved") is not True:
            return await gate.withdraw(call, str(answer.get("reason") or "The request for approval was withdrawn."))
    if pending := await gate.ask(call):
        interrupt(pending)
    return None


def _shares_node(config: RunnableConfig | None) -> bool:
    """`create_agent` sends each call to a node of its own, but a `ToolNode` on an edge runs all of a turn's calls."""
    path = (config or {}).get("metadata", {}).get("langgraph_path") or [None]
    return _can_pause(config) and path[0] != "__pregel_push"


def _as_task(act: Callable[[], Any], kwargs: JsonObject) -> Any:
    """A node starts again when any of its calls resumes, and one that had run would then be denied as a replay.

    As a task it has its result kept, and its own interrupts. LangGraph knows a task by its name and by how many began
    before it, but a node's calls race. So the count is replaced by a number that the call's id gives.
    """
    id = json.dumps(kwargs.get("tool_call_id")).encode()
    act.__name__ = f"countersign_{id.hex()}"
    config = get_config()
    start = config["configurable"].get("__pregel_call")
    schedule = getattr(start, "keywords", {}).get("schedule_task")
    if start is None or schedule is None:
        return task(act)()
    return start(
        act,
        ((), {}),
        callbacks=config.get("callbacks"),
        schedule_task=lambda parent, _count, call: schedule(parent, zlib.crc32(id), call),
    )


def _within_task(kwargs: JsonObject) -> JsonObject:
    return {**kwargs, "config": {**kwargs["config"], "configurable": get_config()["configurable"]}}


def _messages_of(result: object) -> list[ToolMessage]:
    """The tool's messages, if it answered with one or with a command."""
    if isinstance(result, Command):
        result = result.update.get("messages") if isinstance(result.update, dict) else result.update
        if isinstance(result, list):
            return [each for each in result if isinstance(each, ToolMessage)]
    return [result] if isinstance(result, ToolMessage) else []


def _is_error(result: object) -> bool:
    return any(message.status == "error" for message in _messages_of(result)[-1:])


def _with_note(result: Any, note: str, id: str | None) -> Any:
    """Puts a note before what the model will read. A message or a command is changed in place, and stays one."""
    if isinstance(result, Command | ToolMessage):
        for message in _messages_of(result):
            if message.tool_call_id == id:
                message.content = _with_note(message.content, note, id)
        return result
    if isinstance(result, list) and all(isinstance(part, dict) and "type" in part for part in result):
        return [{"type": "text", "text": note}, *result]
    try:
        text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
    except (TypeError, ValueError):
        text = str(result)
    return f"{note}\n{text}"
