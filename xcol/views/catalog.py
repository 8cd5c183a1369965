"""A DuckDB connection in which each view comes to exist when a query first names it.

Creating all the views would take longer than most answers do.
"""

import os
import re
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any

import duckdb
import xxhash

from xcol.errors import XcolError
from xcol.sources.location import LocalPath, Location
from xcol.store.cache import Cache
from xcol.views import library
from xcol.views.library import Definition
from xcol.views.sql_text import literal
from xcol.views.tables import read_parquet

Lazy = Callable[[], Definition]
LISTS_VIEWS = re.compile(
    r"\b(show|information_schema|duckdb_\w+|pg_\w+|sqlite_\w+|query_table|query)\b", re.IGNORECASE
)
COMMENT_OR_STRING = re.compile(r"--.*|'[^']*'")


def from_folder(folder: str = "") -> dict[str, Lazy]:
    return {name: partial(library.read, path) for name, path in library.paths(folder).items()}


@contextmanager
def query_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except duckdb.Error as error:
        cause = " ".join(str(error).partition("\n\nLINE")[0].split())
        if isinstance(error, duckdb.IOException) and re.search(
            r"-[0-9a-f]{20}-\d+\.parquet", cause
        ):
            cause += (
                ". If a convert has just replaced that trace, run this again; else convert it anew."
            )
        raise XcolError(cause) from None


class Catalog:
    def __init__(
        self, definitions: Mapping[str, Lazy], roots: list[Location], lease: Cache | None
    ) -> None:
        """`definitions` add to the shipped ones or replace them, and read files below `roots`."""
        self._lazy = (
            from_folder() | from_folder("parts") | from_folder("macros") | dict(definitions)
        )
        self._definitions: dict[str, Definition] = {}
        self._needs: dict[str, list[str]] = {}
        self._digests: dict[str, str] = {}
        self._created: set[str] = set()
        self._lock = threading.RLock()
        self._cache = Cache()
        self._has_stored = False
        # DuckDB makes this folder only if it spills.
        spill = os.path.join(tempfile.gettempdir(), f"xcol-{os.urandom(8).hex()}")
        self._database = duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": spill}
        )
        # Row counts of Parquet joins are guessed badly, and this plan is quadratic if too low.
        self._database.execute("SET GLOBAL asof_loop_join_threshold = 0")
        self.connection = self._database.cursor()
        remote = (root.filesystem for root in roots if not isinstance(root, LocalPath))  # type: ignore[attr-defined]
        for filesystem in {type(filesystem): filesystem for filesystem in remote}.values():
            self._database.register_filesystem(filesystem)
        self._leases = self._cache, lease
        self._hold_leases()

    def _hold_leases(self) -> None:
        """A relation may outlive its dataset, so leases last as long as its connection does."""
        weakref.finalize(self.connection, lambda *leases: None, self._database, self._leases)

    def close(self) -> None:
        self._database.close()
        self._cache.close()

    def sql(self, query: str, params: Any = None) -> duckdb.DuckDBPyRelation:
        with self._lock, query_errors():
            if LISTS_VIEWS.search(COMMENT_OR_STRING.sub("", query)):
                self._prepare([*library.public_views(), *library.public_macros()])
            self._prepare(self._names_in(query))
            try:
                return self.connection.sql(query, params=params)
            except duckdb.CatalogException as error:
                if "Table with name" in str(error):
                    cause = str(error).partition("\n")[0]
                    raise XcolError(
                        f"{cause} The views are: {', '.join(library.paths())}."
                    ) from None
                raise

    def rows(self, query: str) -> list[tuple]:
        with self._lock, query_errors():
            return self.sql(query).fetchall()

    def keep_rows(self, query: str) -> str:
        """Runs a query now, or finds its rows in the cache; gives the name that they go by."""
        name = f"_kept_{xxhash.xxh3_64_hexdigest(query.encode())}"
        self._lazy[name] = lambda: Definition(f"\n-- stored\n{query}")
        with self._lock, query_errors():
            self._prepare([name])
        return name

    def define_rows(self, name: str, trace: str, rows: Any) -> None:
        """Makes Arrow rows of one trace stand for a table of the dataset."""
        self.connection.register(f"{name}_rows", rows)
        self._lazy[name] = lambda: Definition(
            f"SELECT {literal(trace)} AS trace, * FROM {name}_rows"
        )
        self.__dict__["_cache_entry"] = None  # no file's name tells a version of these rows

    def borrow_rows(self, other: "Catalog", query: str) -> str:
        """Copies in the rows of another catalog's query; gives the name that they go by."""
        name = f"_borrowed_{os.urandom(8).hex()}"
        with self._lock, query_errors(), tempfile.TemporaryDirectory() as folder:
            file = LocalPath(os.path.join(folder, "rows.parquet"))
            other.connection.execute(f"COPY {other.keep_rows(query)} TO {literal(file.path)}")
            self.connection.execute(f"CREATE TABLE {name} AS FROM {read_parquet([file])}")
        return name

    def _names_in(self, query: str) -> list[str]:
        words = dict.fromkeys(re.findall(r"\w+", query.lower()))
        return [word for word in words if word in self._lazy]

    def _definition(self, name: str) -> Definition:
        if name not in self._definitions:
            self._definitions[name] = self._lazy[name]()
        return self._definitions[name]

    def _needed_by(self, name: str) -> list[str]:
        """Parts and macros anywhere; public views, being plain words, after FROM or JOIN."""
        if name not in self._needs:
            code = COMMENT_OR_STRING.sub("", self._definition(name).sql)
            words = re.findall(r"(?:FROM|JOIN) (\w+)|\b(_\w+|\w+(?=\())", code)
            names = dict.fromkeys(table or other for table, other in words)
            self._needs[name] = [word for word in names if word in self._lazy and word != name]
        return self._needs[name]

    def _digest(self, name: str) -> str:
        """Covers the SQL of all that a view reads, down to file names and so their versions."""
        if name not in self._digests:
            parts = [self._definition(name).sql, *map(self._digest, self._needed_by(name))]
            self._digests[name] = xxhash.xxh3_128_hexdigest("\0".join(parts).encode())
        return self._digests[name]

    def _prepare(self, names: list[str]) -> None:
        try:
            self.connection.execute("SELECT 1").fetchall()
        except duckdb.Error:
            # The caller is still reading an earlier result, and a connection has only one.
            self.connection = self._database.cursor()
            self._hold_leases()
        self._has_stored = False
        for name in names:
            self._create(name)
        if self._has_stored:
            self._cache.trim()

    def _create(self, name: str) -> None:
        if name in self._created:
            return
        definition = self._definition(name)
        entry = self._cache_entry if definition.is_stored else None
        file = entry / f"{name}-{self._digest(name)}.parquet" if entry else None
        if file is None or not file.exists():
            for needed in self._needed_by(name):
                self._create(needed)
        if definition.is_macro:
            statement = f"MACRO {name}\n{definition.sql}"
        elif file is not None and (file.exists() or self._store(definition.sql, file)):
            statement = f"VIEW {name} AS FROM {read_parquet([file])}"
        else:
            is_table = definition.is_stored or name == "_traces"
            statement = f"{'TABLE' if is_table else 'VIEW'} {name} AS\n{definition.sql}"
        self.connection.execute(f"CREATE {statement}")
        self._created.add(name)

    @cached_property
    def _cache_entry(self) -> LocalPath | None:
        """None where there is no cache to be had: stored rows then live in memory."""
        with suppress(XcolError):
            return LocalPath(str(self._cache.lease([self._digest("_events")])[0]))
        return None

    def _store(self, query: str, file: LocalPath) -> bool:
        partial_file = LocalPath(f"{file.path}.{os.urandom(4).hex()}")
        try:
            self.connection.execute(
                f"COPY (\n{query}\n) TO {literal(partial_file.path)} "
                "(FORMAT parquet, COMPRESSION lz4_raw)"
            )
            os.replace(partial_file.path, file.path)
        except (duckdb.IOException, OSError):
            return False
        finally:
            partial_file.remove()
        self._has_stored = True
        return True
