"""An in-memory DuckDB, with what must last as long as it does, and its errors in xcol's terms."""

import re
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property

import duckdb

from xcol.errors import XcolError
from xcol.sources.location import LocalPath, Location
from xcol.sources.scratch import scratch_folder

_CONNECTIONS: weakref.WeakSet[duckdb.DuckDBPyConnection] = weakref.WeakSet()


def interrupt_queries() -> None:
    for connection in list(_CONNECTIONS):
        with suppress(duckdb.Error):  # it is closed
            connection.interrupt()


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
        self._roots, self._leases = roots, leases
        self._resources = ExitStack()
        self.scratch = self._resources.enter_context(scratch_folder())
        self._owner: duckdb.DuckDBPyConnection | None = None

    @cached_property
    def connection(self) -> duckdb.DuckDBPyConnection:
        """The first use starts DuckDB, for the most part without the GIL."""
        if self._owner is None:
            self._owner = self._start()
        connection = self._owner.cursor()
        _CONNECTIONS.add(connection)
        # A relation may outlive its dataset. It holds this connection, and that the rest.
        weakref.finalize(connection, lambda _: None, self._owner)
        return connection

    def _start(self) -> duckdb.DuckDBPyConnection:
        owner = duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": self.scratch}
        )
        # Row counts of Parquet joins are guessed badly, and this plan is quadratic if too low.
        owner.execute("SET GLOBAL asof_loop_join_threshold = 0")
        remote = (root.filesystem for root in self._roots if not isinstance(root, LocalPath))  # type: ignore[attr-defined]
        for filesystem in {type(filesystem): filesystem for filesystem in remote}.values():
            owner.register_filesystem(filesystem)
        weakref.finalize(
            owner, lambda resources, _: resources.close(), self._resources, self._leases
        )
        return owner

    def make_way(self) -> None:
        """A connection has one open result, and the caller may still be reading an earlier one."""
        try:
            self.connection.execute("SELECT 1").fetchall()
        except duckdb.Error:
            vars(self).pop("connection", None)

    def close(self) -> None:
        if self._owner is not None:
            self._owner.close()
        self._resources.close()
