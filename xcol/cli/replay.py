"""What a command printed, kept in the cache: asked again, it answers before DuckDB could load."""

import io
import json
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import xxhash

import xcol
from xcol.display.terminal import appearance
from xcol.errors import XcolError
from xcol.sources.location import LocalPath
from xcol.store.cache import Cache

MAX_CHARACTERS = 4 << 20
# The name of a stream, and text that went to it.
Printed = list[tuple[str, str]]


class _Recorder(io.StringIO):
    def __init__(self, stream: str, printed: Printed) -> None:
        super().__init__()
        self._stream, self._printed = stream, printed
        self._is_terminal = getattr(sys, stream).isatty()

    def write(self, text: str) -> int:
        self._printed.append((self._stream, text))
        return len(text)

    def isatty(self) -> bool:
        return self._is_terminal


def replayed(answer: Callable[[], int | None], data: list[str | None], question: str) -> int:
    """Prints what `answer` does and gives its status. `data` tells what it reads, or has a None."""
    if None in data:
        return answer() or 0
    cache, entry = Cache(), f"printed {data}"
    name = xxhash.xxh3_128_hexdigest(ascii((question, appearance(), _code_stamps())).encode())
    file = cache.entry(entry) / f"{name}.json"
    status, printed = _recall(file)
    try:
        if status is None:
            with (
                redirect_stdout(_Recorder("stdout", printed)),
                redirect_stderr(_Recorder("stderr", printed)),
            ):
                status = answer() or 0
            _keep(cache, entry, file, status, printed)
    finally:
        _play(printed)
    return status


def _recall(file: Path) -> tuple[int | None, Printed]:
    with suppress(OSError, ValueError):
        os.utime(file.parent)
        status, printed = json.loads(file.read_bytes())
        return status, printed
    return None, []


def _keep(cache: Cache, entry: str, file: Path, status: int, printed: Printed) -> None:
    if sum(len(text) for _, text in printed) <= MAX_CHARACTERS:
        with suppress(XcolError, OSError):  # an answer needs no cache
            cache.lease([entry])
            with LocalPath(str(file)).create() as out:
                out.write(json.dumps([status, printed]).encode())
            cache.trim()
    cache.close()


def _play(printed: Printed) -> None:
    for stream, text in printed:
        with suppress(BrokenPipeError):  # `| head` must not turn a failure into a pass
            if stream == "stderr":
                sys.stdout.flush()
        with suppress(BrokenPipeError):
            getattr(sys, stream).write(text)


def _code_stamps(folder: str = os.path.dirname(xcol.__file__)) -> list:
    """An install from git, or an edit, changes the code but not the version."""
    with os.scandir(folder) as entries:
        return sorted(
            (entry.name, _code_stamps(entry.path) if entry.is_dir() else _stamp(entry.stat()))
            for entry in entries
            if entry.name != "__pycache__"
        )


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns
