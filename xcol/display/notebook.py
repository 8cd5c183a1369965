"""A result as an HTML table."""

from html import escape
from typing import TYPE_CHECKING

from xcol.display.values import for_people

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

MAX_ROWS = 50


def html_table(relation: "DuckDBPyRelation") -> str:
    rows = relation.limit(MAX_ROWS + 1).fetchall()
    head = "".join(f"<th>{escape(name)}</th>" for name in relation.columns)
    body = "".join(
        "<tr>"
        + "".join(
            f"<td>{escape(for_people(*cell))}</td>"
            for cell in zip(relation.columns, row, strict=True)
        )
        + "</tr>"
        for row in rows[:MAX_ROWS]
    )
    cut = f"<p>Cut to the first {MAX_ROWS} rows.</p>" if len(rows) > MAX_ROWS else ""
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{cut}"
