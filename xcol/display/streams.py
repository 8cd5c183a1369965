"""CSV and JSON: every row, with exact numbers, streamed. DuckDB writes each line."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, TextIO

from xcol.display.values import printable
from xcol.views.database import query_error
from xcol.views.sql_text import literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

ROWS_AT_ONCE = 4096
INTEGER_OR_DECIMAL = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DECIMAL\(.*\)")
FORMULA_START = r"^[\s\x00-\x1f]*[=+\-@]|^[\t\r]"


def write_json(relation: "DuckDBPyRelation", out: TextIO) -> None:
    fields = [
        f"{literal(json.dumps(name) + ': ')}, coalesce({_json_text(f'#{place}', kind)}, 'null')"
        for place, (name, kind) in enumerate(_columns(relation), 1)
    ]
    line = f"""concat('{{', {", ', ', ".join(fields)}, '}}')"""
    separator = "[\n"
    for lines in _lines(relation, line):
        text = ",\n".join(lines)
        if "NaN" in text or "Infinity" in text or out.isatty():
            # JSON has no word for those numbers, so they become strings.
            text = ",\n".join(json.dumps(json.loads(line, parse_constant=str)) for line in lines)
        out.write(separator + text)
        separator = ",\n"
    out.write("[]\n" if separator == "[\n" else "\n]\n")


def write_csv(relation: "DuckDBPyRelation", out: TextIO) -> None:
    columns = _columns(relation)
    cells = [_csv_text(f"#{place}", kind) for place, (_, kind) in enumerate(columns, 1)]
    # A lone NULL would make an empty line, which readers skip.
    line = f"""coalesce(nullif(concat({", ',', ".join(cells)}), ''), '""')"""
    names = ("'" + name if re.search(FORMULA_START, name) else name for name, _ in columns)
    pending = [
        ",".join(
            '"' + name.replace('"', '""') + '"' if re.search(r'[",\r\n]', name) else name
            for name in names
        )
    ]
    for lines in chain(_lines(relation, line), [[]]):
        lines, pending = pending + lines, []
        out.writelines(f"{line}\n" for line in (map(printable, lines) if out.isatty() else lines))


def _columns(relation: "DuckDBPyRelation") -> list[tuple[str, str]]:
    """Names made distinct, as a second key would hide the first."""
    columns: dict[str, str] = {}
    for name, kind in zip(relation.columns, relation.types, strict=True):
        while name in columns:
            name += "_"
        columns[name] = str(kind)
    return list(columns.items())


def _lines(relation: "DuckDBPyRelation", line: str) -> Iterator[list[str]]:
    # Arrow is the one way in which a relation streams.
    try:
        for batch in relation.select(f"{line} AS line").to_arrow_reader(ROWS_AT_ONCE):
            yield batch.column(0).to_pylist()
    except OSError as error:  # how a query's error comes through Arrow
        raise query_error(error) from None


def _json_text(value: str, kind: str) -> str:
    if INTEGER_OR_DECIMAL.fullmatch(kind):
        return (
            f"regexp_replace({value}::VARCHAR, '^(-?)[.]', '\\10.')"
            if "(" in kind
            else f"{value}::VARCHAR"
        )
    return f"to_json({f'base64({value})' if kind == 'BLOB' else value})::VARCHAR"


def _csv_text(value: str, kind: str) -> str:
    if INTEGER_OR_DECIMAL.fullmatch(kind) or kind in ("DOUBLE", "FLOAT", "BOOLEAN"):
        return f"{value}::VARCHAR"
    is_nested = kind.endswith("]") or kind.startswith(("STRUCT", "MAP"))
    text = (
        _json_text(value, kind)
        if is_nested
        else f"base64({value})"
        if kind == "BLOB"
        else f"{value}::VARCHAR"
    )
    safe = f"if(regexp_matches({text}, {literal(FORMULA_START)}), '''' || {text}, {text})"
    # Empty text is quoted, which tells it from NULL.
    quoted = f"""concat('"', replace({safe}, '"', '""'), '"')"""
    return f"""if(regexp_matches({text}, '^$|[",\\r\\n]'), {quoted}, {safe})"""
