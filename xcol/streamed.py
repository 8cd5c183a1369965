"""The first answer from a raw trace, unconverted: the decoder's batches go straight to DuckDB.

Stats are not decoded and events pass only once, so this serves only a total by event.
"""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TYPE_CHECKING, Any

from xcol.decode.index import index_trace
from xcol.decode.threads import thread_count
from xcol.errors import naming
from xcol.sources.content import open_content
from xcol.sources.discover import TraceFile
from xcol.sources.location import LocalPath
from xcol.store.folder import TABLES, DatasetFolder, StoredTrace
from xcol.store.job import source_facts

if TYPE_CHECKING:
    import pyarrow as pa

    from xcol.dataset import Dataset
    from xcol.decode.trace import Output

EVENT_COLUMNS = ["kind_id", "duration_ps", "child_ps"]


class _Stream:
    """Batches for DuckDB to read once. Given a reader itself, it would import pyarrow.dataset."""

    def __init__(self, schema: "pa.Schema", batches: Iterator["pa.RecordBatch"]) -> None:
        self.schema = schema
        self.error: BaseException | None = None
        self._batches = batches

    def __arrow_c_schema__(self) -> Any:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        import pyarrow as pa

        return pa.RecordBatchReader.from_batches(self.schema, self._guarded()).__arrow_c_stream__()

    def _guarded(self) -> Iterator["pa.RecordBatch"]:
        """An error would lose its type on the way through C, so it ends the stream and is kept."""
        try:
            yield from self._batches
        except BaseException as error:
            self.error = error


def totalled_by_event(trace: TraceFile) -> "Dataset":
    """A dataset that can answer `top(by="event")`, and nothing that needs events or stats."""
    threads = thread_count(None)
    with (
        naming(trace.label),
        open_content(trace) as content,
        ThreadPoolExecutor(threads + 1) as pool,
    ):
        # The first pass holds no GIL, so the imports cost it no time.
        indexing = pool.submit(index_trace, content, pool)
        import pyarrow as pa

        from xcol.dataset import Dataset
        from xcol.decode.messages import schema_of
        from xcol.decode.trace import TraceDecoder

        decoder = TraceDecoder(content, indexing.result())
        manifest = {"trace": trace.key, "run_name": None} | source_facts(trace) | decoder.summary()
        dataset = Dataset([StoredTrace(DatasetFolder(LocalPath("")), manifest)], [])
        catalog = dataset.catalog()
        held: defaultdict[str, list[pa.RecordBatch]] = defaultdict(list)

        def events(outputs: Iterator["Output"]) -> Iterator[pa.RecordBatch]:
            for output in outputs:
                if output.table == "events":
                    yield output.build().select(EVENT_COLUMNS)
                else:
                    held[output.table].append(output.build())

        with closing(decoder.tables(pool, threads, with_stats=False)) as outputs:
            schema = pa.schema([schema_of("Event").field(name) for name in EVENT_COLUMNS])
            stream = _Stream(schema, events(outputs))
            catalog.define_rows("_events", trace.key, stream)
            catalog.rows("FROM _event_totals LIMIT 0")
            if stream.error:
                raise stream.error
    manifest |= decoder.summary()
    for table in TABLES.keys() - {"events"}:
        catalog.define_rows(
            f"_{table}", trace.key, pa.Table.from_batches(held[table], schema_of(TABLES[table]))
        )
    return dataset
