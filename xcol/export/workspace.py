"""The scratch database of one export, whose tables spill to disk past a fixed amount of memory."""

import os
import re
from collections.abc import Iterator, Sequence
from string import Template

import pyarrow as pa

from xcol.decode.arrays import array_of
from xcol.views import library
from xcol.views.catalog import Catalog

# Each thread needs its share of the memory.
MAX_THREADS = 4
ROWS_AT_ONCE = 1 << 16


def script(name: str, **values: object) -> str:
    """A file of sql/, with its $names filled in."""
    sql = library.read(os.path.join(os.path.dirname(__file__), "sql", f"{name}.sql")).sql
    # The catalog would create any view that a comment happens to name.
    return Template(re.sub("--.*", "", sql)).substitute(values)


class Workspace:
    def __init__(self, catalog: Catalog, memory_mib: int | None) -> None:
        """Takes over a catalog that nobody else uses."""
        self.catalog = catalog
        self.rows = catalog.rows
        [(threads,)] = self.rows("SELECT current_setting('threads')")
        catalog.sql(f"SET threads = {min(threads, MAX_THREADS)}")
        catalog.sql("SET preserve_insertion_order = false")
        if memory_mib is not None:
            catalog.sql(f"SET memory_limit = '{memory_mib}MiB'")

    def run(self, name: str, **values: object) -> None:
        self.catalog.sql(script(name, **values))

    def batches(self, query: str) -> Iterator[pa.RecordBatch]:
        """Streams a query on the scratch tables, while others may run."""
        with self.catalog.connection.cursor() as cursor:
            yield from cursor.sql(query).to_arrow_reader(ROWS_AT_ONCE)

    def insert(self, table: str, *columns: Sequence[int]) -> None:
        if columns[0]:
            arrays = [array_of(column, pa.int64()) for column in columns]
            rows = pa.table(arrays, names=[f"c{place}" for place in range(len(arrays))])
            with self.catalog.connection.cursor() as cursor:
                # As a bare stream, since for a table DuckDB imports pyarrow.dataset and pandas.
                cursor.from_arrow(rows.__arrow_c_stream__()).insert_into(table)


def integers(column: pa.Array) -> Sequence[int]:
    """The values of a BIGINT column without NULLs, where they lie."""
    return memoryview(column.buffers()[1]).cast("B").cast("q")[column.offset :][: len(column)]
