"""Puts a long timeline in nesting order, in bounded memory: DuckDB sorts it, spilling to disk."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack

import pyarrow as pa
import pyarrow.parquet as pq

from xcol.decode import _native, index

MEMORY_LIMIT = "160MB"
INTEGERS = {1: pa.uint8(), 4: pa.int32(), 8: pa.int64()}


class TimelineSorter(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._folder = self.enter_context(tempfile.TemporaryDirectory(prefix="xcol-"))
        self._path = os.path.join(self._folder, "rows.parquet")
        self._writer: pq.ParquetWriter | None = None

    def add(self, rows: _native.Rows) -> None:
        count, buffers = rows.event_columns()
        batch = pa.record_batch(
            {
                name: pa.Array.from_buffers(
                    INTEGERS[width], count, [None, pa.py_buffer(buffers[name])]
                )
                for name, width in _native.COLUMNS.items()
            }
        )
        if self._writer is None:
            options = {"compression": "lz4", "use_dictionary": False, "write_statistics": False}
            self._writer = self.enter_context(pq.ParquetWriter(self._path, batch.schema, **options))
        self._writer.write_batch(batch)

    def in_order(self) -> Iterator[_native.Rows]:
        import duckdb

        assert self._writer is not None
        self._writer.close()
        config = {"memory_limit": MEMORY_LIMIT, "threads": 2, "temp_directory": self._folder}
        connection = self.enter_context(duckdb.connect(config=config))  # type: ignore[arg-type]
        try:
            ordered = connection.read_parquet(self._path, hive_partitioning=False).order(
                "start_ps, duration_ps DESC, event_id"
            )
            for batch in ordered.to_arrow_reader(index.BATCH_EVENTS):
                columns = {name: batch.column(name).buffers()[1] for name in _native.COLUMNS}
                yield _native.Rows.from_columns(len(batch), columns)
        except duckdb.IOException as error:
            raise OSError(str(error)) from None
