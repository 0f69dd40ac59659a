"""The decorator for plain functions, and the schema that it draws from their type hints."""

import functools
import inspect
import types
import typing
from collections.abc import Callable
from typing import Any, Generic, Literal, NoReturn, ParamSpec, TypeVar, Unpack, cast

from ._blocking import Session
from ._formats import JsonObject, RunOptions, check_keywords, declaration
from ._session import AsyncSession

P = ParamSpec("P")
T = TypeVar("T")

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


class GuardedFunction(Generic[P, T]):
    """A function that runs only through a session. `definition` is one of a configuration's `tools`, to publish."""

    def __init__(self, function: Callable[P, T], terms: JsonObject) -> None:
        self._function = function
        self._signature = inspect.signature(function)
        for each in self._signature.parameters.values():
            if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
                raise TypeError(f"{function.__name__} cannot be guarded: {each} hides the names of its arguments.")
        self.definition = declaration(function.__name__, inspect.getdoc(function), self._schema, terms)
        self.__doc__ = function.__doc__

    def __call__(self, *_: object, **__: object) -> NoReturn:
        name = self._function.__name__
        raise TypeError(f"{name} is guarded, so it needs a session: {name}.using(session)(...)")

    def using(self, session: Session | AsyncSession, **options: Unpack[RunOptions]) -> Callable[P, T]:
        """The function as it was, but that each call goes through `session.run` with these options."""
        check_keywords(options, RunOptions)
        is_async = inspect.iscoroutinefunction(self._function)
        if not isinstance(session, AsyncSession if is_async else Session):
            needed = "an AsyncSession, since it is async" if is_async else "a Session, since it is not async"
            raise TypeError(f"{self._function.__name__} needs {needed}.")

        def call(*args: Any, **kwargs: Any) -> Any:
            bound = self._signature.bind(*args, **kwargs)
            # Rules and approvers must see the defaults too.
            bound.apply_defaults()
            return session.run(self.definition["name"], dict(bound.arguments), self._execute, **options)

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            return await call(*args, **kwargs)

        return cast(Callable[P, T], functools.wraps(self._function)(call_async if is_async else call))

    def _execute(self, approved: JsonObject) -> Any:
        if approved.keys() != self._signature.parameters.keys():
            raise TypeError("An edit added or removed an argument. The function runs only on those that were approved.")
        bound = self._signature.bind_partial()
        bound.arguments.update(approved)
        return cast(Callable[..., Any], self._function)(*bound.args, **bound.kwargs)

    def _schema(self) -> JsonObject:
        hints = typing.get_type_hints(self._function)
        names = list(self._signature.parameters)
        # A call always has every argument, so an approver cannot remove one and leave its default to run unseen.
        return _object({name: hints.get(name, Any) for name in names}, names, ())


def guard(
    *, capabilities: list[str], effect: Literal["read", "write", "destructive"], **terms: Any
) -> Callable[[Callable[P, T]], GuardedFunction[P, T]]:
    """Puts a function, sync or async, behind Countersign.

        @guard(capabilities=["data.write"], effect="write")
        def refund(order: str, amount: int) -> str: ...

        refund.using(session, call_id=call_id)("A-17", amount=40)

    `terms` are the other fields of a tool's declaration, such as `resources` or `facts_schema`. The `name`,
    `description` and `input_schema` are drawn from the function unless they are given.
    """
    return lambda function: GuardedFunction(function, {"capabilities": capabilities, "effect": effect, **terms})


def _object(hints: dict[str, Any], required: list[str], within: tuple[object, ...]) -> JsonObject:
    properties = {name: _schema_of(hint, within) for name, hint in hints.items()}
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _schema_of(hint: Any, within: tuple[object, ...]) -> JsonObject:
    """Only types that JSON gives back as they were, since the function gets its arguments parsed from text."""
    origin, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if hint in (Any, object):
        return {}
    if origin in _SCALARS:
        return {"type": _SCALARS[origin]}
    if origin is Literal and all(type(part) in _SCALARS for part in parts):
        return {"enum": list(parts)}
    if origin in (typing.Union, types.UnionType):
        return {"anyOf": [_schema_of(part, within) for part in parts]}
    if origin is list:
        return {"type": "array", "items": _schema_of(parts[0] if parts else Any, within)}
    if origin is dict and (not parts or parts[0] is str):
        return {"type": "object", "additionalProperties": _schema_of(parts[1] if parts else Any, within)}
    if typing.is_typeddict(hint) and hint not in within:
        # `__required_keys__` misses a `NotRequired` in an annotation that is a string.
        marked = typing.get_type_hints(hint, include_extras=True)
        marks = {name: typing.get_origin(each) for name, each in marked.items()}
        required = [
            name
            for name, mark in marks.items()
            if mark is typing.Required or (mark is not typing.NotRequired and name in hint.__required_keys__)
        ]
        return _object(typing.get_type_hints(hint), required, (*within, hint))
    raise TypeError(f"No schema can be drawn from the type {hint!r}. Use JSON's own types, or give input_schema.")
