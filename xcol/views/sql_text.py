"""Python values as SQL text. Views take no parameters, so text is quoted here and nowhere else."""

import json
from collections.abc import Iterable
from typing import Any

from xcol.generated.fields import MESSAGES

SCALAR_TYPES = {
    "bool": "BOOLEAN",
    "int32": "INTEGER",
    "int64": "BIGINT",
    "uint64": "UBIGINT",
    "double": "DOUBLE",
    "string": "VARCHAR",
    "bytes": "BLOB",
}


def literal(text: str) -> str:
    quoted = ("'" + part.replace("'", "''") + "'" for part in text.split("\0"))
    return " || chr(0) || ".join(quoted)


def literal_list(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(literal, texts))}]"


def column_types(message: str) -> dict[str, str]:
    """The DuckDB type of each field of a message in protos/."""
    return {
        name: (SCALAR_TYPES.get(kind) or struct_of(column_types(kind))) + "[]" * repeated
        for name, _, kind, repeated, _ in MESSAGES[message]
    }


def struct_of(columns: dict[str, str]) -> str:
    return "STRUCT(" + ", ".join(f'"{name}" {kind}' for name, kind in columns.items()) + ")"


def empty_table(columns: dict[str, str]) -> str:
    return (
        "SELECT "
        + ", ".join(f'NULL::{kind} AS "{name}"' for name, kind in columns.items())
        + " WHERE false"
    )


def rows_sql(rows: list[dict[str, Any]], columns: dict[str, str]) -> str:
    """A table of these rows. JSON carries any text, and parses faster than VALUES."""
    arguments = ", ".join(literal(json.dumps(part)) for part in (rows, [columns]))
    return f"SELECT unnest(from_json({arguments}), max_depth := 2)"
