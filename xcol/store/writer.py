"""Writes the tables of one trace as Parquet files, on a thread pool."""

import os
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Executor, Future, wait
from contextlib import ExitStack, suppress
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from xcol.decode.threads import MAX_BATCHES_AHEAD
from xcol.decode.trace import Output
from xcol.sources.location import LocalPath
from xcol.store.folder import DatasetFolder

# A file takes one thread at a time, so the two long tables are dealt out over several. How many
# follows from the trace alone: the files are the same whatever the number of threads.
LONG_TABLES = ("events", "numbers")
TRACE_BYTES_PER_PART = 16 << 20
MAX_PARTS = MAX_BATCHES_AHEAD
ROW_GROUP_BYTES = 4 << 20
# Arrow's default allocator has huge pages zeroed over and over, which costs 4% of the time.
POOL = pa.jemalloc_memory_pool() if "jemalloc" in pa.supported_memory_backends() else None

# The quickest to write of the encodings that stay small: byte planes for values that vary, and
# plain for columns that are mostly zeros or repeats.
LONG_OPTIONS: dict[str, Any] = {
    "use_dictionary": False,
    "use_byte_stream_split": [
        "event_id",
        "kind_id",
        "start_ps",
        "duration_ps",
        "op_self_ps",
        "position",
        "bits",
    ],
    "compression": "lz4",
    # A kind belongs to one line, so its range lets a query pass over the row groups of all others.
    "write_statistics": ["kind_id"],
    "write_batch_size": 1 << 17,
    "max_rows_per_page": 1 << 17,
}
SHORT_OPTIONS: dict[str, Any] = {
    "use_dictionary": False,
    "compression": "zstd",
    "write_statistics": False,
}


class _Part:
    """One file. Its writes wait for each other, so they land in the order of their submission."""

    def __init__(self, folder: DatasetFolder, table: str, name: str) -> None:
        self.location = folder.root / table / name
        self.last_write: Future[None] | None = None
        self._folder = folder
        self._options = LONG_OPTIONS if table in LONG_TABLES else SHORT_OPTIONS
        self._open = ExitStack()
        self._writer: pq.ParquetWriter | None = None

    def write(
        self, build: Callable[[], pa.RecordBatch | pa.Table], after: Future[None] | None
    ) -> None:
        rows = build()
        if after is not None:
            after.result()
        if self._writer is None:
            self._file = self._open.enter_context(self._folder.create(self.location))
            if isinstance(self.location, LocalPath):
                # Through a Python file, every page would be copied and would wait for the GIL.
                # It appends, as ext4 would flush a file that was truncated when it is closed.
                self._file = self._open.enter_context(pa.OSFile(os.fsencode(self._file.name), "ab"))
            self._writer = pq.ParquetWriter(
                self._file, rows.schema, store_schema=False, memory_pool=POOL, **self._options
            )
            self._open.push(self._writer)
        if len(rows):
            self._writer.write(rows)

    def close(self) -> int:
        """Puts the file in place, and gives its size."""
        with self._open:
            assert self._writer is not None
            self._writer.close()
            return self._file.tell()

    def discard(self, error: BaseException) -> None:
        with suppress(Exception):
            self._open.__exit__(type(error), error, None)
        with suppress(OSError):
            self.location.remove()


class TraceWriter:
    def __init__(
        self, folder: DatasetFolder, stem: str, trace_bytes: int, pool: Executor, threads: int
    ) -> None:
        self._folder = folder
        self._stem = stem
        self._pool = pool
        self._max_pending = 2 * min(threads, MAX_BATCHES_AHEAD)  # a batch makes two writes
        self._part_count = min(1 + trace_bytes // TRACE_BYTES_PER_PART, MAX_PARTS)
        self._parts: dict[tuple[str, int], _Part] = {}
        self._pending: deque[Future[None]] = deque()
        self._batch_counts: Counter[str] = Counter()
        self._gathered: dict[str, list[pa.RecordBatch]] = {}
        self._gathered_bytes: Counter[str] = Counter()

    def write(self, output: Output) -> None:
        table = output.table
        if table in LONG_TABLES:
            self._submit(table, self._batch_counts[table] % self._part_count, output.build)
            self._batch_counts[table] += 1
        elif len(batch := output.build()):
            self._gathered.setdefault(table, []).append(batch)
            self._gathered_bytes[table] += batch.get_total_buffer_size()
            if self._gathered_bytes[table] > ROW_GROUP_BYTES:
                self._flush(table)

    def finish(self) -> dict[str, Any]:
        """Puts the files in place; gives what the manifest says of them."""
        for table in list(self._gathered):
            self._flush(table)
        while self._pending:
            self._pending.popleft().result()
        size = sum(part.close() for part in self._parts.values())
        return {
            "parts": dict(Counter(table for table, _ in sorted(self._parts))),
            "parquet_bytes": size,
        }

    def discard(self, error: BaseException) -> None:
        wait(self._pending)
        for part in self._parts.values():
            part.discard(error)

    def _flush(self, table: str) -> None:
        rows = pa.Table.from_batches(self._gathered.pop(table))
        del self._gathered_bytes[table]
        self._submit(table, 0, lambda: rows)

    def _submit(self, table: str, number: int, build: Callable[[], Any]) -> None:
        if (table, number) not in self._parts:
            self._parts[table, number] = _Part(
                self._folder, table, f"{self._stem}-{number}.parquet"
            )
        part = self._parts[table, number]
        part.last_write = self._pool.submit(part.write, build, part.last_write)
        self._pending.append(part.last_write)
        while len(self._pending) > self._max_pending:
            self._pending[0].result()
            self._pending.popleft()
