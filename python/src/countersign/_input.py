"""A framework's input as the service sees it: as the model proposed it, and as approvers then edited it.

Only the adapters import this. Both frameworks parse with Pydantic, and bring it with them.
"""

import copy
import dataclasses
from collections.abc import Callable
from datetime import date, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any, Self, TypeAlias
from uuid import UUID

from pydantic import AnyUrl, BaseModel, RootModel

from ._errors import CountersignError
from ._formats import Edit, JsonObject
from ._json import apply_edit, read_json, write_json

Parse: TypeAlias = Callable[[JsonObject], JsonObject]
"""What the framework would give the tool if the model had written this. It raises if the framework would refuse."""


@dataclasses.dataclass(frozen=True)
class Version:
    """One form of a call's input."""

    input: JsonObject
    """A copy that only the tool will get."""
    text: str
    """The same, as it is decided."""
    edits: tuple[Edit, ...] = ()
    messages: tuple[str, ...] = ()

    @classmethod
    def of(cls, input: JsonObject) -> Self:
        try:
            text = write_json(_plain(input))
        except (TypeError, RecursionError) as cause:
            # A model can write what strict JSON cannot hold, such as NaN, and that must not end the run.
            message = str(cause) if isinstance(cause, TypeError) else "The arguments are nested too deeply."
            raise CountersignError("invalid_arguments", message) from cause
        return cls(copy.deepcopy(input), text)

    def with_edit(self, edit: Edit, message: str, parse: Parse) -> "Version":
        """An approver edits values that have been parsed once already.

        So the parser must accept them and leave them as they are, or the tool would run on something that nobody saw.
        """
        text = apply_edit(self.text, edit)
        try:
            input = parse(read_json(text))
            if _plain(input) != read_json(text):
                raise ValueError("Parsing changes the edited input.")
        except Exception as cause:
            said = f"A person edited the call, but the tool does not take the edited input, so nothing ran. {message}"
            raise CountersignError("invalid_arguments", said) from cause
        return Version(input, text, (*self.edits, edit), (*self.messages, message))

    def note(self) -> str | None:
        """What tells the model that its call ran on other input."""
        if not self.edits:
            return None
        changes = [
            f"{change['path']} set to {write_json(change['value'])}"
            if "value" in change
            else f"{change['path']} removed"
            for edit in self.edits
            for change in edit["changes"]
        ]
        # The rest of a message asks for the call to be proposed again, which would now run it twice.
        remarks = "".join("".join(message.partition(" They said: ")[1:]) for message in self.messages)
        return f"A person edited this call, and it ran with {', then '.join(changes)}.{remarks}"


def _plain(value: Any) -> Any:
    """Parsed values as the JSON that says all of them. Any other class is left to be refused.

    Pydantic's own serializers will not do: they mask secrets and leave out excluded fields, which the tool still gets.
    """
    if isinstance(value, Enum):
        return _plain(value.value)
    if isinstance(value, RootModel):
        return _plain(value.root)
    if isinstance(value, BaseModel):
        aliases = {name: field.validation_alias for name, field in type(value).model_fields.items()}
        return {
            alias if isinstance(alias := aliases.get(name), str) else name: _plain(member) for name, member in value
        }
    if dataclasses.is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: _plain(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=write_json)
    if isinstance(value, date | time):
        return value.isoformat()
    return str(value) if isinstance(value, UUID | Decimal | PurePath | AnyUrl) else value
