"""Finds what is left of a template. Only a placeholder's name is ever shown, not its default."""

import re
from typing import Any

from google.protobuf.message import Message

from xcol.errors import TraceError, warn

PLACEHOLDER = re.compile(r"\$\{\s*([\w.]+)[^}\n]*\}")
# A job's name is only a label, and the service's own examples have placeholders there.
LABELS = {"xcol.batch.Job.name"}


def refuse_placeholder(text: str, place: str) -> None:
    if names := _names(text):
        raise TraceError(
            f"has the unfilled {names} {place}. Fill it in, and attach the file again."
        )


def refuse_placeholders(message: Any, file: str) -> None:
    """In any string of the message."""
    for field, value in message.ListFields():
        if hasattr(value, "values"):
            items = value.values()
        else:
            items = [value] if isinstance(value, str | bytes | float | int | Message) else value
        for item in items:
            if isinstance(item, Message):
                refuse_placeholders(item, file)
            elif isinstance(item, str) and field.full_name not in LABELS:
                refuse_placeholder(item, f"in {field.name}")
            elif isinstance(item, str) and (names := _names(item)):
                warn(
                    f"{file} has the unfilled {names} in the job's name, which is stored as it is."
                )


def _names(text: str) -> str:
    names = [f"${{{name}}}" for name in PLACEHOLDER.findall(text)]
    return f"placeholder{'s' * (len(names) > 1)} {', '.join(names)}" if names else ""
