"""Tables for a terminal. Trace text is never taken for markup or for escape codes."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from xcol.display.values import for_people, is_number, printable

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

Row = Mapping[str, Any]
PIPE_WIDTH = 100_000
MAX_TEXT_WIDTH = 100
MIN_TEXT_WIDTH = 14
GAP = 2
STYLES = {"bold": 1, "dim": 2, "green": 32, "yellow": 33}


def appearance() -> tuple[int, bool]:
    """The width of standard output, and whether it takes styles."""
    if not sys.stdout.isatty():
        return PIPE_WIDTH, False
    # Windows' old console would show the codes.
    kind = os.environ.get("TERM") or os.environ.get("WT_SESSION") or "dumb"
    return shutil.get_terminal_size().columns, kind != "dumb" and not os.environ.get("NO_COLOR")


def fetch(relation: "DuckDBPyRelation", limit: int | None = None) -> list[dict[str, Any]]:
    rows = (relation if limit is None else relation.limit(limit)).fetchall()
    return [dict(zip(relation.columns, row, strict=True)) for row in rows]


def say(text: str = "", style: str = "") -> None:
    text = printable(text)
    print(f"\x1b[{STYLES[style]}m{text}\x1b[0m" if style and appearance()[1] else text)


def print_rows(rows: Sequence[Row], headers: Mapping[str, str], limit: int) -> None:
    """The columns that `headers` names, less those that say nothing."""
    shown = [name for name in headers if any(row.get(name) is not None for row in rows[:limit])]
    cells = [[row[name] for name in shown] for row in rows]
    print_table(shown, cells, limit, [headers[name] for name in shown], null="-")


def print_table(
    names: Sequence[str],
    rows: Sequence[Sequence[Any]],
    limit: int,
    headers: Sequence[str] = (),
    null: str = "NULL",
) -> None:
    """`rows` holds more than `limit` if there are more."""
    if not names:
        return
    # rich's own tables take longer to load and draw than most answers take.
    from rich.cells import cell_len

    titles = [printable(title) for title in headers or names]
    values = list(zip(*rows[:limit], strict=True)) or [() for _ in names]
    texts = [
        [null if value is None else for_people(name, value) for value in column]
        for name, column in zip(names, values, strict=True)
    ]
    numeric = [any(map(is_number, column)) for column in values]
    natural = [
        max(map(cell_len, [title, *column])) for title, column in zip(titles, texts, strict=True)
    ]
    widths = _fit(natural, numeric, appearance()[0])

    def line(cells: Sequence[str]) -> str:
        return (" " * GAP).join(map(_cell, cells, widths, numeric)).rstrip()

    say(line(titles), "bold")
    say("─" * (sum(widths) + GAP * (len(widths) - 1)), "dim")
    for row in zip(*texts, strict=True):
        say(line(row))
    if len(rows) > limit:
        say(f"Cut to the first {limit:,} rows: raise --limit, or use --format csv or json.", "dim")
    if len(widths) < len(names):
        say(f"No room for: {', '.join(titles[len(widths) :])}.", "dim")


def _cell(text: str, width: int, is_numeric: bool) -> str:
    """The end of a path tells the most, so it is cut at its start; other text at its end."""
    from rich.cells import cell_len, set_cell_size

    if cell_len(text) > width and "/" in text and " " not in text:
        text = "…" + set_cell_size(text[::-1], width - 1)[::-1]
    elif cell_len(text) > width:
        text = set_cell_size(text, width - 1) + "…"
    padding = " " * (width - cell_len(text))
    return padding + text if is_numeric else text + padding


def _fit(natural: list[int], numeric: list[bool], room: int) -> list[int]:
    """Narrows the widest text first, then drops the last columns. Numbers are never cut."""
    for count in range(len(natural), 0, -1):
        for cap in range(MAX_TEXT_WIDTH, MIN_TEXT_WIDTH - 1, -1):
            widths = [
                width if exact else min(width, cap)
                for width, exact in zip(natural[:count], numeric, strict=False)
            ]
            # The first column names the row, so it gives way last.
            widths[0] = max(widths[0], min(natural[0], 2 * cap, MAX_TEXT_WIDTH))
            if sum(widths) + GAP * (count - 1) <= room:
                return widths
    return [min(natural[0], room)]
