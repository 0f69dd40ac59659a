"""JSON that means the same here and in the service. What would not come back as it was is refused, never repaired."""

import json
import math
from typing import Any

from ._formats import Arguments, Edit, JsonObject

# The service takes arguments 64 deep, and says so. This only stops a cycle.
_DEPTH = 128

# A shorter text fits in a request however much of it has to be escaped.
_LONG_TEXT = 500_000


def write_json(value: object) -> str:
    """Raises `TypeError` if the value is not JSON. The message never quotes it."""
    _check(value, 0)
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    try:
        text.encode()
    except UnicodeEncodeError:
        raise _not_json("a string with a lone surrogate") from None
    return text


def _check(value: object, depth: int) -> None:
    # Types are compared exactly: an enum or a tuple would come back as something else.
    if value is None or type(value) in (str, bool):
        return
    if type(value) is int:
        if not -(2**63) <= value < 2**64:
            raise _not_json("an integer that does not fit in 64 bits")
    elif type(value) is float:
        if not math.isfinite(value):
            raise _not_json("a number that is not finite")
    elif depth == _DEPTH:
        raise _not_json(f"a cycle, or nesting deeper than {_DEPTH} levels,")
    elif type(value) is list:
        for item in value:
            _check(item, depth + 1)
    elif isinstance(value, dict):
        for key, member in value.items():
            if type(key) is not str:
                raise _not_json(f"a key of type {type(key).__name__}")
            _check(member, depth + 1)
    else:
        raise _not_json(f"a value of type {type(value).__name__}")


def _not_json(what: str) -> TypeError:
    return TypeError(f"Cannot write {what} as JSON.")


def read_json(text: str) -> Any:
    """Raises `ValueError` if the text is not JSON, or if two parsers might read it differently."""
    try:
        return json.loads(text, object_pairs_hook=_unique, parse_float=_finite, parse_constant=_finite)
    except RecursionError:
        raise ValueError("The JSON is nested too deeply.") from None


def _unique(members: list[tuple[str, Any]]) -> JsonObject:
    value = dict(members)
    if len(value) < len(members):
        raise ValueError("The JSON repeats a key.")
    return value


def _finite(literal: str) -> float:
    if not math.isfinite(number := float(literal)):
        raise ValueError("The JSON holds a number that is not finite.")
    return number


def arguments_text(args: Arguments) -> str:
    """A call's arguments as they are sent. A model's own text is left as it is."""
    if not isinstance(args, str | dict):
        raise TypeError(f"The arguments must be a dict or JSON text, not {type(args).__name__}.")
    return args if isinstance(args, str) else write_json(args)


def arguments_member(text: str) -> JsonObject:
    """As text, arguments that are not strict JSON earn a recorded denial and not a malformed request.

    But within a string each quote is escaped again, which can double the size. So a long text goes as a value, if that
    is written exactly as the text is.
    """
    try:
        if len(text) > _LONG_TEXT and write_json(value := read_json(text)) == text:
            return {"arguments": value}
    except (TypeError, ValueError):
        pass  # The service says what is wrong with the text.
    return {"arguments_json": text}


def apply_edit(text: str, edit: Edit) -> str:
    """Makes an approver's changes. The result permits nothing: the service decides it afresh."""
    root = {"": read_json(text)}
    for change in edit["changes"]:
        *way, last = (token.replace("~1", "/").replace("~0", "~") for token in change["path"].split("/"))
        parent: Any = root
        for token in way:
            parent = parent[int(token) if isinstance(parent, list) else token]
        if "value" in change:
            parent[int(last) if isinstance(parent, list) else last] = change["value"]
        else:
            parent.pop(last, None)
    return write_json(root[""])
