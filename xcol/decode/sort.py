"""Puts a long timeline in nesting order, in bounded memory: DuckDB sorts it, spilling to disk."""

import math
import os
from collections.abc import Iterator
from contextlib import ExitStack

import pyarrow as pa

from xcol.decode import _native, index
from xcol.decode.arrays import batch_from_buffers
from xcol.sources.scratch import scratch_folder

# The merge holds a block of each sorted run, so the memory that it needs grows with the square root
# of the rows.
MIN_MEMORY_BYTES = 96_000_000
MEMORY_BYTES_PER_ROOT_ROW = 20_000
INTEGERS = {1: pa.uint8(), 4: pa.int32(), 8: pa.int64()}
SCHEMA = pa.schema({name: INTEGERS[width] for name, width in _native.COLUMNS.items()})


def rows_of(batch: pa.RecordBatch) -> _native.Rows:
    columns = {name: batch.column(name).buffers()[1] for name in _native.COLUMNS}
    return _native.Rows.from_columns(len(batch), columns)


class TimelineSorter(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._folder = self.enter_context(scratch_folder())
        self._path = os.path.join(self._folder, "rows.arrows")
        self._file = self.enter_context(pa.OSFile(self._path, "wb"))
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        self._writer = pa.ipc.new_stream(self._file, SCHEMA, options=options)
        self._row_count = 0

    def add(self, rows: _native.Rows) -> None:
        batch = batch_from_buffers(SCHEMA, *rows.event_columns())
        self._writer.write_batch(batch)
        self._row_count += len(batch)

    def in_order(self) -> Iterator[_native.Rows]:
        import duckdb

        self._writer.close()
        self._file.close()
        # Arrow opens the file: DuckDB would take its path for a pattern.
        rows = pa.ipc.open_stream(self.enter_context(pa.OSFile(self._path)))
        memory = max(MIN_MEMORY_BYTES, MEMORY_BYTES_PER_ROOT_ROW * math.isqrt(self._row_count))
        config = {"memory_limit": f"{memory}B", "threads": 2, "temp_directory": self._folder}
        connection = self.enter_context(duckdb.connect(config=config))  # type: ignore[arg-type]
        try:
            ordered = connection.from_arrow(rows.__arrow_c_stream__()).order(
                "start_ps, duration_ps DESC, event_id"
            )
            yield from map(rows_of, ordered.to_arrow_reader(index.BATCH_EVENTS))
        except duckdb.OperationalError as error:  # such as a full disk
            raise OSError(str(error).splitlines()[0]) from None
