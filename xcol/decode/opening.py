"""From a trace file to its decoder. The first pass holds no GIL, so imports can go on beside it."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import TYPE_CHECKING

from xcol.decode.index import index_trace
from xcol.sources.content import open_content
from xcol.sources.discover import TraceFile

if TYPE_CHECKING:
    from xcol.decode.trace import TraceDecoder


@contextmanager
def open_decoder(
    trace: TraceFile,
    pool: Executor,
    threads: int,
    meanwhile: Callable[[], object],
    salvage: bool = False,
    checkpoint: Callable[[], None] = lambda: None,
) -> Iterator["TraceDecoder"]:
    """`checkpoint` is called now and then. By raising, it ends a pass over a long file."""
    with open_content(trace) as content:
        content.packed.checkpoint = content.plain.checkpoint = checkpoint
        index = index_trace(content, pool, threads, salvage, meanwhile)
        from xcol.decode.trace import TraceDecoder

        yield TraceDecoder(content, index)
