"""The views that read a dataset's files. All others are built on these."""

import glob
import os

from xcol.sources.location import LocalPath, Location
from xcol.store.folder import TABLES, StoredTrace
from xcol.views.sql_text import column_types, empty_table, literal, literal_list, rows_sql

TRACE_COLUMNS = column_types("Trace") | {"run": "VARCHAR", "host": "VARCHAR"}


def traces_sql(traces: list[StoredTrace], names: dict[str, tuple[str, str]]) -> str:
    rows = []
    for trace in traces:
        run, host = names[trace.manifest["trace"]]
        row = trace.manifest | {"run": run, "host": host}
        rows.append({name: row[name] for name in TRACE_COLUMNS})
    return rows_sql(rows, TRACE_COLUMNS)


def table_sql(traces: list[StoredTrace], table: str) -> str:
    files = [file for trace in traces for file in trace.files(table)]
    if not files:
        return empty_table({"trace": "VARCHAR"} | column_types(TABLES[table]))
    # A file's name starts with its trace's key. A constant is cheaper still.
    key = (
        literal(traces[0].manifest["trace"])
        if len(traces) == 1
        else "parse_filename(filename)[:12]"
    )
    return f"SELECT {key} AS trace, * FROM {read_parquet(files)}"


def read_parquet(files: list[Location]) -> str:
    """Neither `*` nor `name=value` in a path may mean anything."""
    return f"read_parquet({literal_list(map(_duckdb_path, files))}, hive_partitioning := false)"


def _duckdb_path(file: Location) -> str:
    if isinstance(file, LocalPath):
        path = os.path.abspath(file.path)
        # DuckDB splits a pattern at a backslash, but then finds the file by its plain name.
        return path if os.sep == "/" and "\\" in path else glob.escape(path)
    return glob.escape(file.filesystem.unstrip_protocol(file.path))  # type: ignore[attr-defined]
