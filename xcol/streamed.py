"""The first answer from a raw trace, unconverted: the decoder's batches go straight to DuckDB.

Stats are not decoded and events pass only once, so this serves only a total by event.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from importlib import import_module
from typing import TYPE_CHECKING, Any

from xcol.dataset import Dataset
from xcol.decode.opening import open_decoder
from xcol.decode.threads import thread_count
from xcol.errors import naming
from xcol.sources.discover import TraceFile
from xcol.sources.location import LocalPath
from xcol.store.folder import TABLES, DatasetFolder, StoredTrace

if TYPE_CHECKING:
    import pyarrow as pa

    from xcol.decode.trace import Output
    from xcol.views.catalog import Catalog

EVENT_COLUMNS = ["kind_id", "duration_ps", "child_ps"]


class _Stream:
    """Batches for DuckDB. Given a table or a reader, it would import pyarrow.dataset."""

    def __init__(
        self, schema: "pa.Schema", batches: Callable[[], Iterator["pa.RecordBatch"]]
    ) -> None:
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
            yield from self._batches()
        except BaseException as error:
            self.error = error


def totalled_by_event(trace: TraceFile) -> Dataset:
    """A dataset that can answer `top(by="event")`, and nothing that needs events or stats."""
    manifest = {"trace": trace.key, "run_name": None, "start_time_ns": None, "stop_time_ns": None}
    stored = StoredTrace(DatasetFolder(LocalPath("")), manifest | trace.facts())
    dataset = Dataset([stored], [])
    threads = thread_count(None)
    with naming(trace.label), ThreadPoolExecutor(threads) as pool, ExitStack() as stack:

        def load() -> None:
            catalog = dataset.catalog()
            connecting = pool.submit(lambda: catalog.connection)
            import_module("xcol.decode.trace")
            connecting.result()

        decoder = stack.enter_context(open_decoder(trace, pool, threads, load))
        outputs = stack.enter_context(closing(decoder.tables(pool, threads, with_stats=False)))
        _total(dataset.catalog(), trace.key, outputs)
    stored.manifest.update(decoder.summary())
    return dataset


def _total(catalog: "Catalog", key: str, outputs: Iterator["Output"]) -> None:
    """Runs the events through their view, and holds on to the short tables."""
    import pyarrow as pa

    from xcol.decode.messages import schema_of

    held: defaultdict[str, list[pa.RecordBatch]] = defaultdict(list)

    def events() -> Iterator[pa.RecordBatch]:
        for output in outputs:
            if output.table == "events":
                yield output.build().select(EVENT_COLUMNS)
            else:
                held[output.table].append(output.build())

    stream = _Stream(pa.schema(map(schema_of("Event").field, EVENT_COLUMNS)), events)
    catalog.define_rows("_events", key, stream)
    catalog.prepare("_event_totals")
    if stream.error:
        raise stream.error
    for table in TABLES.keys() - {"events"}:
        rows = _Stream(schema_of(TABLES[table]), held[table].__iter__)
        catalog.define_rows(f"_{table}", key, rows)
