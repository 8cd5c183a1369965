"""A progress bar on standard error, if that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

# Less than this is converted before a bar could be drawn.
MIN_BYTES = 8 << 20


@contextmanager
def progress_bar() -> Iterator[Callable[[int], Callable[[float], None]]]:
    """Gives a function that starts the bar on a total, and gives one that advances it."""
    with ExitStack() as stack:

        def start(total: int) -> Callable[[float], None]:
            if total < MIN_BYTES or not sys.stderr.isatty():
                return lambda done: None
            from rich.console import Console
            from rich.progress import DownloadColumn, Progress

            columns = *Progress.get_default_columns(), DownloadColumn(binary_units=True)
            bar = stack.enter_context(
                Progress(*columns, console=Console(stderr=True), transient=True)
            )
            task = bar.add_task("Converting", total=total)
            return lambda done: bar.advance(task, done)

        yield start
