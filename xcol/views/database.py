"""An in-memory DuckDB, with what must last as long as it does, and its errors in xcol's terms."""

import re
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import duckdb

from xcol.errors import XcolError
from xcol.sources.location import LocalPath, Location
from xcol.sources.scratch import scratch_folder


def query_error(error: Exception) -> XcolError:
    cause = " ".join(str(error).partition("\n\nLINE")[0].split())
    if cause.startswith("IO Error") and re.search(r"-[0-9a-f]{20}-\d+\.parquet", cause):
        cause += ". If a convert has just replaced that trace, run this again; else convert anew."
    return XcolError(cause)


@contextmanager
def query_errors() -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, RuntimeError) as error:
        if isinstance(error, duckdb.InterruptException) or str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        if isinstance(error, RuntimeError):
            raise
        raise query_error(error) from None


class Database:
    def __init__(self, roots: list[Location], leases: object) -> None:
        """It reads files below `roots`, and holds on to `leases`."""
        resources = ExitStack()
        self.scratch = resources.enter_context(scratch_folder())
        self._owner = duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": self.scratch}
        )
        # Row counts of Parquet joins are guessed badly, and this plan is quadratic if too low.
        self._owner.execute("SET GLOBAL asof_loop_join_threshold = 0")
        remote = (root.filesystem for root in roots if not isinstance(root, LocalPath))  # type: ignore[attr-defined]
        for filesystem in {type(filesystem): filesystem for filesystem in remote}.values():
            self._owner.register_filesystem(filesystem)
        self._release = weakref.finalize(self._owner, lambda _: resources.close(), leases)
        self._connect()

    def _connect(self) -> None:
        self.connection = self._owner.cursor()
        # A relation may outlive its dataset. It holds this connection, and that the rest.
        weakref.finalize(self.connection, lambda _: None, self._owner)

    def make_way(self) -> None:
        """A connection has one open result, and the caller may still be reading an earlier one."""
        try:
            self.connection.execute("SELECT 1").fetchall()
        except duckdb.Error:
            self._connect()

    def close(self) -> None:
        self._owner.close()
        self._release()
