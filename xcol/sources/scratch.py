"""Locks and temporary folders that do not outlast a killed process for long.

Locks are SQLite's, which the standard library has on every system, and which end with their process
however it dies.
"""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

LOCK_TIMEOUT_S = 600
PREFIX = "xcol-scratch-"


def lock(path: Path, timeout: float = LOCK_TIMEOUT_S) -> sqlite3.Connection:
    """Held until it is closed."""
    connection = sqlite3.connect(path, timeout=timeout, check_same_thread=False)
    try:
        connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


@contextmanager
def scratch_folder() -> Iterator[str]:
    """A temporary folder. Making one removes those that killed processes left."""
    root = Path(tempfile.gettempdir())
    for other in root.glob(f"{PREFIX}*.lock"):
        with suppress(sqlite3.Error, OSError):
            with closing(lock(other, timeout=0)):
                shutil.rmtree(other.with_suffix(""), ignore_errors=True)
            other.unlink()
    folder = root / f"{PREFIX}{os.urandom(16).hex()}"
    with ExitStack() as stack:
        stack.callback(folder.with_suffix(".lock").unlink, missing_ok=True)
        with suppress(sqlite3.Error):  # where nothing can be locked, nothing is removed above
            stack.enter_context(closing(lock(folder.with_suffix(".lock"))))
        folder.mkdir(mode=0o700)
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield str(folder)
