"""Events straight from a trace as Arrow batches, with nothing written."""

from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from itertools import chain, islice
from typing import TYPE_CHECKING

from xcol.decode.opening import open_decoder
from xcol.decode.threads import thread_count
from xcol.errors import XcolError, naming
from xcol.sources.content import open_content
from xcol.sources.discover import Source, TraceFile, discover

if TYPE_CHECKING:
    import pyarrow as pa

Columns = Sequence[str] | None


def read_batches(
    source: Source, columns: Columns = None, *, threads: int | None = None
) -> "pa.RecordBatchReader":
    """The events of one trace, a timeline at a time.

    A timeline's rows are in file order, except that with `self_ps`, `depth` or `parent_id` among
    the columns a long one may come in nesting order, and an event that outlasts its batch comes in
    a later one. Dropping the reader stops its threads and closes the file.
    """
    batches = _batches(_only_trace(source), columns, thread_count(threads))
    first = list(islice(batches, 1))  # so that a bad file fails here, and not on first use
    import pyarrow as pa

    from xcol.event_columns import schema_for

    return pa.RecordBatchReader.from_batches(schema_for(columns), chain(first, batches))


def _only_trace(source: Source) -> TraceFile:
    traces, problems = discover([source])
    if problems:
        raise XcolError("\n".join(problems))
    if len(traces) > 1:
        raise XcolError(
            f"{len(traces)} traces were found, and read_batches reads one. "
            f"Name it, such as {traces[0].label}."
        )
    return traces[0]


def _batches(trace: TraceFile, columns: Columns, threads: int) -> "Generator[pa.RecordBatch]":
    load = partial(import_module, "xcol.event_columns")
    with naming(trace.label), open_content(trace) as content, ThreadPoolExecutor(threads) as pool:
        decoder = open_decoder(content, pool, threads, load)
        from xcol.event_columns import event_batches, schema_for

        yield from event_batches(decoder, schema_for(columns), pool, threads)
