"""The first answer from a raw trace, unconverted: the decoder's batches go straight to DuckDB.

Stats are not decoded and like events are merged, so this serves only a total by event.
"""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from importlib import import_module
from typing import TYPE_CHECKING

from xcol.decode import _native
from xcol.decode.opening import open_decoder
from xcol.decode.threads import thread_count
from xcol.errors import naming
from xcol.sources.discover import TraceFile
from xcol.sources.location import LocalPath
from xcol.store.folder import TABLES, DatasetFolder, StoredTrace

if TYPE_CHECKING:
    import pyarrow as pa

    from xcol.dataset import Dataset
    from xcol.decode.trace import Output

# Those that a total by event reads, and the message of their rows.
VIEWS = {f"_{name}": TABLES[name] for name in ("planes", "lines", "event_metadata", "kinds")}
VIEWS["_counted_events"] = "MergedEvents"
Batches = dict[str, list["pa.RecordBatch"]]


def totalled_by_event(trace: TraceFile) -> "Dataset":
    """A dataset that can answer `top(by="event")`, and nothing that needs events or stats."""
    manifest = {"trace": trace.key, "run_name": None, "start_time_ns": None, "stop_time_ns": None}
    stored = StoredTrace(DatasetFolder(LocalPath("")), manifest | trace.facts())
    batches: Batches = {name: [] for name in VIEWS}
    threads = thread_count(None)
    with naming(trace.label), ThreadPoolExecutor(threads + 1) as pool, ExitStack() as stack:
        opening: list[Future[Dataset]] = []

        def load() -> None:
            import_module("xcol.decode.trace")
            # DuckDB takes as long to start as the events take to decode.
            opening.append(pool.submit(_dataset_over, stored, batches))

        decoder = stack.enter_context(open_decoder(trace, pool, threads, load))
        outputs = decoder.tables(pool, threads, with_stats=False, with_derived_events=False)
        _gather(stack.enter_context(closing(outputs)), batches)
        stored.manifest.update(decoder.summary())
        return opening[0].result()


def _dataset_over(stored: StoredTrace, batches: Batches) -> "Dataset":
    from xcol.dataset import Dataset
    from xcol.decode.messages import schema_of

    dataset = Dataset([stored], [])
    key = stored.manifest["trace"]
    for name, message in VIEWS.items():
        dataset.catalog().define_rows(name, key, schema_of(message), batches[name])
    return dataset


def _gather(outputs: Iterable["Output"], batches: Batches) -> None:
    from xcol.decode.arrays import batch_from_buffers
    from xcol.decode.messages import schema_of

    merger = _native.Merger()
    for output in outputs:
        if output.rows is not None:
            merger.add(output.rows)
        elif f"_{output.table}" in batches:
            batches[f"_{output.table}"].append(output.build())
    merged = batch_from_buffers(schema_of("MergedEvents"), *merger.columns())
    batches["_counted_events"].append(merged)
