"""Tables for a terminal. Trace text is never taken for markup or for escape codes."""

import shutil
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from xcol.display.values import for_people, is_number, printable

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

Row = Mapping[str, Any]
PIPE_WIDTH = 100_000
MAX_TEXT_WIDTH = 100
MIN_TEXT_WIDTH = 14
GAP = 2
RULE_UNDER_HEADER = box.Box("    \n    \n ── \n    \n    \n    \n    \n    \n")


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """rich would exit here, and the command has yet to choose its status."""
        raise BrokenPipeError


def fetch(relation: "DuckDBPyRelation", limit: int | None = None) -> list[dict[str, Any]]:
    rows = (relation if limit is None else relation.limit(limit)).fetchall()
    return [dict(zip(relation.columns, row, strict=True)) for row in rows]


def say(text: str = "", style: str = "") -> None:
    _Console(highlight=False, soft_wrap=True).print(Text(printable(text), style=style))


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
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else PIPE_WIDTH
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
    widths = _fit(natural, numeric, width)
    columns = (
        Column(Text(title), justify="right" if is_numeric else "left", width=fitted, no_wrap=True)
        for title, is_numeric, fitted in zip(titles, numeric, widths, strict=False)
    )
    table = Table(
        *columns,
        box=RULE_UNDER_HEADER,
        show_edge=False,
        pad_edge=False,
        padding=(0, GAP - 1, 0, 0),
        border_style="dim",
    )
    for row in zip(*texts[: len(widths)], strict=True):
        table.add_row(*map(_cell, row, widths))
    _Console(width=width, highlight=False).print(table)
    if len(rows) > limit:
        say(f"Cut to the first {limit:,} rows: raise --limit, or use --format csv or json.", "dim")
    if len(widths) < len(names):
        say(f"No room for: {', '.join(titles[len(widths) :])}.", "dim")


def _cell(text: str, width: int) -> Text:
    """The end of a path tells the most, so it is cut at its start; other text at its end."""
    if "/" in text and " " not in text and len(text) > width:
        text = "…" + text[len(text) - width + 1 :]
    return Text(text)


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
