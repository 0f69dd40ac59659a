"""The adapter for the OpenAI Agents SDK. It needs the extra `openai-agents`, and an `AsyncSession`."""

import asyncio
import dataclasses
import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import agents
from agents import FunctionTool, ModelBehaviorError, RunContextWrapper, Tool, ToolApprovalItem, ToolOutputText
from agents.function_schema import function_schema
from agents.tool_context import ToolContext

from ._errors import CountersignError
from ._formats import JsonObject, PendingCall
from ._gate import Adapted, EditedCall, FrameworkCall, Gate, Guarded, GuardOptions, ToolCall, unguardable

__all__ = ["EditedCall", "GuardOptions", "Guarded", "ToolCall", "function_tool", "guard", "pending_call"]

# Attributes of a tool, which `copy.copy` keeps: the function that it was made from, and how to ask about its calls.
_FUNCTION = "_countersign_function"
_PENDING = "_countersign_pending"

if TYPE_CHECKING:
    from agents import function_tool
else:

    def function_tool(func=None, **options):
        """The SDK's `function_tool`, for tools that are to be guarded.

        The SDK's own hides the function behind its parser, where no gate can see the values that will run.
        """

        def decorate(function):
            made = agents.function_tool(function, **options)
            setattr(made, _FUNCTION, function)
            return made

        return decorate if func is None else decorate(func)


def guard(tools: Sequence[FunctionTool], terms: Mapping[str, Mapping[str, Any]]) -> Guarded[Tool]:
    """Puts tools behind Countersign, each with the terms under its name.

    A call that needs a person pauses the run with an interruption, and one that may not run has the reason as its
    output.

        guarded = guard([refund], {"refund": {"capabilities": ["data.write"], "effect": "write"}})
        await Runner.run(Agent(name="Support", tools=guarded.tools(session)), prompt)
    """
    return Guarded([_adapt(tool) for tool in tools], terms)


async def pending_call(item: ToolApprovalItem) -> PendingCall | None:
    """What an interruption still waits for, in any process: nothing if it needs no person, or its tool is not guarded.

    The SDK cannot pause a call once it is approved, so approve only those that wait for nobody. Raises a
    `CountersignError` if the service cannot say, and the run is still paused.
    """
    raw = item.raw_item if isinstance(item.raw_item, dict) else vars(item.raw_item)
    if raw.get("type") != "function_call":
        return None
    called = [tool for tool in item.agent.tools if isinstance(tool, FunctionTool) and tool.name == raw["name"]]
    if len(called) > 1:
        raise TypeError(f"Two of the agent's tools are named {raw['name']}.")
    ask = getattr(called[0], _PENDING, None) if called else None
    return await ask(raw["call_id"], raw["arguments"]) if ask else None


def _adapt(given: FunctionTool) -> Adapted[Tool]:
    function: Callable[..., Any] | None = getattr(given, _FUNCTION, None)
    if function is None:
        why = "it was not made by the function_tool of countersign.openai_agents"
        raise unguardable(getattr(given, "name", type(given).__name__), why)
    # The strict schema that a model sees requires every optional field.
    schema = function_schema(function, strict_json_schema=False)
    model = schema.params_pydantic_model

    def parse(args: JsonObject) -> JsonObject:
        return dict(model(**args))

    def call_of(id: str, args: str | JsonObject) -> FrameworkCall:
        try:
            input = parse(json.loads(args or "{}") if isinstance(args, str) else args)
        except (TypeError, ValueError, RecursionError) as error:
            raise ModelBehaviorError(f"Invalid JSON input for tool {given.name}: {error}") from error
        # The SDK runs input guardrails on the model's arguments alone, so an edit would get past them.
        return FrameworkCall(id, input, None if given.tool_input_guardrails else parse)

    def act(context: ToolContext[Any], input: JsonObject) -> Any:
        args, kwargs = schema.to_call_args(model.model_construct(**input))
        if schema.takes_context:
            args.insert(0, context)
        if inspect.iscoroutinefunction(function):
            return function(*args, **kwargs)
        return asyncio.to_thread(function, *args, **kwargs)

    def behind(gate: Gate) -> Tool:
        if not gate.is_async:
            raise TypeError("The OpenAI Agents SDK is async, so its tools need a session of AsyncCountersign.")

        async def execute(context: ToolContext[Any]) -> Any:
            call = call_of(context.tool_call_id, context.tool_arguments)
            ended = await gate.run(call, lambda input: act(context, input))
            # Text is better than an error, on which the SDK tells the model to try again.
            return ended.message if isinstance(ended, CountersignError) else _with_note(*ended)

        async def ask(how: Callable[[FrameworkCall], Any], id: str, args: str | JsonObject) -> Any:
            try:
                call = call_of(id, args)
            except ModelBehaviorError:
                return None  # Arguments that do not parse never reach the service.
            return await how(call)

        async def needs_approval(context: RunContextWrapper[Any], args: JsonObject, id: str) -> bool:
            own: Any = (
                given.needs_approval(context, args, id) if callable(given.needs_approval) else given.needs_approval
            )
            is_wanted = await own if inspect.isawaitable(own) else own
            return bool(await ask(gate.ask, id, args) or is_wanted)

        # The copy keeps the tool's own guardrails, timeout and handling of errors.
        invoke = agents.function_tool(execute).on_invoke_tool
        tool = dataclasses.replace(given, on_invoke_tool=invoke, needs_approval=needs_approval)
        setattr(tool, _PENDING, lambda id, args: ask(gate.pending, id, args))
        return tool

    return Adapted(given.name, given.description, model.model_json_schema, behind)


def _with_note(result: Any, note: str | None) -> Any:
    """Images, files and parts of text stay as they are. The model reads any other result as text."""
    if note is None:
        return result
    parts = list(result) if isinstance(result, list | tuple) else [result]
    return [ToolOutputText(text=note), *parts] if parts and all(map(_is_part, parts)) else f"{note}\n{result}"


def _is_part(part: object) -> bool:
    if isinstance(part, dict):
        return part.get("type") in ("text", "image", "file")
    return isinstance(part, ToolOutputText | agents.ToolOutputImage | agents.ToolOutputFileContent)
