"""Puts a long timeline in nesting order, in bounded memory: DuckDB sorts it, spilling to disk."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack

import pyarrow as pa
import pyarrow.parquet as pq

from xcol.decode import _native, index
from xcol.decode.messages import batch_from_buffers

MEMORY_LIMIT = "160MB"
KEYS = ["start_ps", "duration_ps", "event_id"]


class TimelineSorter(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._folder = self.enter_context(tempfile.TemporaryDirectory(prefix="xcol-"))
        self._path = os.path.join(self._folder, "rows.parquet")
        self._writer: pq.ParquetWriter | None = None

    def add(self, rows: _native.Rows) -> None:
        keys = batch_from_buffers("Event", *rows.event_columns()).select(KEYS)
        data, width = rows.to_bytes()
        whole = pa.Array.from_buffers(pa.binary(width), len(keys), [None, pa.py_buffer(data)])
        batch = keys.append_column("row", whole)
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
            for batch in ordered.select("row").to_arrow_reader(index.BATCH_EVENTS):
                rows = batch.column(0)
                yield _native.Rows.from_bytes(rows.buffers()[2][: rows.total_values_length])
        except duckdb.IOException as error:
            raise OSError(str(error)) from None
