"""A DuckDB connection in which each view comes to exist when a query first names it.

Creating all the views would take longer than most answers do.
"""

import os
import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import duckdb
import xxhash

from xcol.errors import XcolError
from xcol.sources.location import LocalPath, Location
from xcol.store.cache import Cache
from xcol.views import library
from xcol.views.database import Database, query_errors
from xcol.views.library import Definition, Lazy, from_folder
from xcol.views.sql_text import empty_table, literal
from xcol.views.tables import read_parquet

LISTS_VIEWS = re.compile(
    r"\b(show|information_schema|duckdb_\w+|pg_\w+|sqlite_\w+)\b", re.IGNORECASE
)
COMMENT_OR_STRING = re.compile(r"--.*|'[^']*'")


class _Stream:
    """Arrow batches as a bare stream: for a table, DuckDB would import pyarrow.dataset."""

    def __init__(self, schema: Any, batches: list) -> None:
        self.schema, self._batches = schema, batches

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        import pyarrow as pa

        return pa.RecordBatchReader.from_batches(self.schema, self._batches).__arrow_c_stream__()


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
        self._has_lent = False  # a relation, whose result may be open
        self._database = Database(roots, (self._cache, lease))

    @property
    def connection(self) -> duckdb.DuckDBPyConnection:
        return self._database.connection

    def connect(self) -> None:
        """Starts DuckDB now, rather than with the first query."""
        _ = self.connection

    def close(self) -> None:
        self._database.close()
        self._cache.close()

    def sql(self, query: str, params: Any = None) -> duckdb.DuckDBPyRelation:
        with self._lock, query_errors():
            if LISTS_VIEWS.search(COMMENT_OR_STRING.sub("", query)):
                self._prepare([*library.public_views(), *library.public_macros()])
            self._prepare(self._names_in(query))
            self._has_lent = True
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
            self._prepare(self._names_in(query))
            return self.connection.execute(query).fetchall()

    def keep_rows(self, query: str) -> str:
        """Runs a query now, or finds its rows in the cache; gives the name that they go by."""
        name = f"_kept_{xxhash.xxh3_64_hexdigest(query.encode())}"
        self._lazy[name] = lambda: Definition(f"\n-- stored\n{query}")
        with self._lock, query_errors():
            self._prepare([name])
        return name

    def define_rows(self, name: str, trace: str, schema: Any, batches: list) -> None:
        """Makes Arrow batches of one trace stand for a view. The list may grow until it is read."""
        self.connection.register(f"{name}_rows", _Stream(schema, batches))
        self._lazy[name] = lambda: Definition(
            f"SELECT {literal(trace)} AS trace, * FROM {name}_rows"
        )
        self._cache_entry = None  # no file's name tells a version of these rows
        self._create(name)

    def borrow_rows(self, other: "Catalog", query: str) -> str:
        """Copies in the rows of another catalog's query; gives the name that they go by."""
        name = f"_borrowed_{os.urandom(8).hex()}"
        with self._lock, query_errors():
            file = LocalPath(os.path.join(self._database.scratch, f"{name}.parquet"))
            other.connection.execute(f"COPY {other.keep_rows(query)} TO {literal(file.path)}")
            self.connection.execute(f"CREATE VIEW {name} AS FROM {read_parquet([file])}")
        return name

    def _names_in(self, query: str) -> list[str]:
        """`count(*) AS steps` asks for no view, and creating one may take a scan."""
        text = query.lower()
        aliases = set(re.findall(r"\bas\s+(\w+)(?!\w|\s*\()", text))
        aliases -= set(re.findall(r"(?:\bfrom|\bjoin|[,.(])[\s\"']*(?=(\w+))", text))
        words = dict.fromkeys(re.findall(r"\w+", text))
        return [word for word in words if word in self._lazy and word not in aliases]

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
        if self._has_lent:
            self._database.make_way()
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
            if definition.condition and not self._has_rows(definition.condition):
                definition, file = Definition(empty_table(definition.declared_types)), None
            else:
                for needed in self._needed_by(name):
                    self._create(needed)
        # Binding a view plans all that it reads, which only a user's DESCRIBE needs done at once.
        view = f"VIEW {name} {'WITH (DEFER_BINDING)' if name.startswith('_') else ''} AS"
        if definition.is_macro:
            statement = f"MACRO {name}\n{definition.sql}"
        elif file is not None and (file.exists() or self._store(definition.sql, file)):
            statement = f"{view} FROM {read_parquet([file])}"
        elif definition.is_stored or name == "_traces":
            statement = f"TABLE {name} AS\n{definition.sql}"
        else:
            statement = f"{view}\n{definition.sql}"
        self.connection.execute(f"CREATE {statement}")
        self._created.add(name)

    def _has_rows(self, query: str) -> bool:
        for name in self._names_in(query):
            self._create(name)
        return bool(self.connection.execute(f"{query} LIMIT 1").fetchall())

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
