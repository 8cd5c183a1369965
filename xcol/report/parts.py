"""The pieces that a page is made of. Their text is plain: the template escapes it."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from xcol.display.values import for_people, is_number

MAX_TEXT = 300

Tone = Literal["bad", "warn", "good", "plain"]


class Finding(NamedTuple):
    topic: str
    tone: Tone
    figure: str  # the number, or the word, that it comes down to
    text: str
    sql: str


class Table(NamedTuple):
    headers: list[str]
    numeric: list[bool]
    rows: list[list[str]]
    title: str  # a table that has one is folded under it


class Section(NamedTuple):
    title: str
    lead: str  # how to read it, or why it is empty
    figure: dict[str, Any] | None = None
    tables: Sequence[Table] = ()
    notes: Sequence[str] = ()


def clipped(text: str | None, length: int = MAX_TEXT) -> str:
    """Cut in the middle, as long names differ at either end."""
    if text is None:
        return "(none)"
    half = (length - 1) // 2
    return text if len(text) <= length else f"{text[:half]}…{text[-half:]}"


def table(rows: Sequence[Mapping[str, Any]], headers: Mapping[str, str], title: str = "") -> Table:
    """The columns that `headers` names, less those that say nothing."""
    names = [name for name in headers if any(row[name] is not None for row in rows)]
    return Table(
        [headers[name] for name in names],
        [any(is_number(row[name]) for row in rows) for name in names],
        [
            ["-" if row[name] is None else clipped(for_people(name, row[name])) for name in names]
            for row in rows
        ],
        title,
    )


def cut_note(shown: int, total: int, what: str, command: str) -> list[str]:
    return [f"Cut to {shown:,} of {total:,} {what}: {command} has them all."] * (shown < total)


def device_label(row: Mapping[str, Any], with_host: bool) -> str:
    device = row["device"].removeprefix("/device:").removeprefix("/host:")
    return f"{row['host']} {device}" if with_host else device
