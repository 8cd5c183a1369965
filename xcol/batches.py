"""Events straight from a trace as Arrow batches, with nothing written."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain, islice
from typing import TYPE_CHECKING

from xcol.decode.opening import open_decoder
from xcol.decode.threads import thread_count
from xcol.errors import XcolError, naming
from xcol.sources.content import open_content
from xcol.sources.discover import Source, TraceFile, discover

if TYPE_CHECKING:
    import pyarrow as pa


def read_batches(
    source: Source, columns: Sequence[str] | None = None, *, threads: int | None = None
) -> "pa.RecordBatchReader":
    """The events of one trace, a timeline at a time.

    A timeline's rows are in file order, except that with `self_ps`, `depth` or `parent_id` among
    the columns a long one may come in nesting order, and an event that outlasts its batch comes in
    a later one. Dropping the reader stops its threads and closes the file.
    """

    @cache
    def schema() -> "pa.Schema":
        from xcol.event_columns import schema_for

        return schema_for(columns)

    batches = _batches(_only_trace(source), schema, thread_count(threads))
    first = list(islice(batches, 1))  # so that a bad file fails here, and not on first use
    import pyarrow as pa

    return pa.RecordBatchReader.from_batches(schema(), chain(first, batches))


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


def _batches(
    trace: TraceFile, schema: Callable[[], "pa.Schema"], threads: int
) -> "Generator[pa.RecordBatch]":
    """`schema` imports pyarrow, so it is first called during the first pass."""
    with naming(trace.label), open_content(trace) as content, ThreadPoolExecutor(threads) as pool:
        decoder = open_decoder(content, pool, threads, schema)
        from xcol.event_columns import event_batches

        yield from event_batches(decoder, schema(), pool, threads)
