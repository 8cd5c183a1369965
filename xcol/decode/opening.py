"""From a trace file to its decoder."""

from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from xcol.decode.index import WrongGuessError, index_trace, may_skim
from xcol.errors import TraceError
from xcol.sources.content import Content

if TYPE_CHECKING:
    from xcol.decode.trace import TraceDecoder

Result = TypeVar("Result")


def open_decoder(
    content: Content,
    pool: Executor,
    threads: int,
    meanwhile: Callable[[], object],
    salvage: bool = False,
    skim: bool = False,
) -> "TraceDecoder":
    """The first pass holds no GIL, so `meanwhile` can import what is needed next."""
    index = index_trace(content, pool, threads, salvage, meanwhile, skim)
    from xcol.decode.trace import TraceDecoder

    return TraceDecoder(content, index)


def skimming_first(content: Content, attempt: Callable[[bool], Result]) -> Result:
    """Runs work that can start over. `attempt` is told whether its first pass may skim."""
    if may_skim(content):
        # An error may come of a wrong guess too, so only that of the second attempt counts.
        with suppress(WrongGuessError, TraceError):
            return attempt(True)
    return attempt(False)
