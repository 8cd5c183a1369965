"""The first answer from a raw trace, unconverted: the decoder's batches go straight to DuckDB.

Stats are not decoded and like events are merged, so this serves only a total by event.
"""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from xcol.decode import _native
from xcol.decode.opening import open_decoder, skimming_first
from xcol.decode.threads import thread_count
from xcol.errors import naming
from xcol.sources.content import open_content
from xcol.sources.discover import TraceFile
from xcol.sources.location import LocalPath
from xcol.store.folder import TABLES, DatasetFolder, StoredTrace

if TYPE_CHECKING:
    import pyarrow as pa

    from xcol.dataset import Dataset
    from xcol.decode.trace import Output
    from xcol.views.catalog import Catalog

# Those that a total by event reads, and the message of their rows.
VIEWS = {f"_{name}": TABLES[name] for name in ("planes", "lines", "event_metadata", "kinds")}
VIEWS["_counted_events"] = "MergedEvents"
UNREAD_COLUMNS = {"stats", "metadata", "child_id"}
Batches = dict[str, list["pa.RecordBatch"]]


def totalled_by_event(trace: TraceFile) -> "Dataset":
    """A dataset that can answer `top(by="event")`, and nothing that needs events or stats."""
    manifest = {"trace": trace.key, "run_name": None, "start_time_ns": None, "stop_time_ns": None}
    stored = StoredTrace(DatasetFolder(LocalPath("")), manifest | trace.facts())
    batches: Batches = {name: [] for name in VIEWS}
    threads = thread_count(None)
    with (
        naming(trace.label),
        open_content(trace) as content,
        ThreadPoolExecutor(max(threads - 1, 1)) as pool,  # this thread decodes too
    ):

        @cache
        def opening() -> "Future[Dataset]":
            from xcol.dataset import Dataset

            dataset = Dataset([stored], [])
            # Connecting holds no GIL, so pyarrow loads beside it.
            opened = pool.submit(_define_views, dataset, dataset.catalog(), batches)
            import_module("xcol.decode.trace")
            return opened

        def decode(skim: bool) -> None:
            decoder = open_decoder(content, pool, threads, opening, skim=skim)
            with closing(decoder.tables(pool, threads, False, with_derived=False)) as outputs:
                for name, gathered in _gather(outputs).items():
                    batches[name].extend(gathered)
            stored.manifest.update(decoder.summary())

        skimming_first(content, decode)
        return opening().result()


def _define_views(dataset: "Dataset", catalog: "Catalog", batches: Batches) -> "Dataset":
    catalog.connect()
    (key,) = dataset.stored
    for name in VIEWS:
        catalog.define_rows(name, key, _schema_of(name), batches[name])
    return dataset


@cache
def _schema_of(view: str) -> "pa.Schema":
    import pyarrow as pa

    from xcol.decode.messages import schema_of

    return pa.schema(field for field in schema_of(VIEWS[view]) if field.name not in UNREAD_COLUMNS)


def _gather(outputs: Iterable["Output"]) -> Batches:
    from xcol.decode.arrays import batch_from_buffers

    batches: Batches = {name: [] for name in VIEWS}
    merger = _native.Merger()
    for output in outputs:
        if output.rows is not None:
            merger.add(output.rows)
        elif (view := f"_{output.table}") in VIEWS:
            batches[view].append(output.build().select(_schema_of(view).names))
    merged = batch_from_buffers(_schema_of("_counted_events"), *merger.columns())
    return batches | {"_counted_events": [merged]}
