"""The SQL that ships in the package, and what its comments say.

A public view is NAME.sql here; parts/ holds the views that they are built from, and macros/ the
macros. by_step/ replaces some parts when steps are selected. A line `-- stored` has a view's rows
kept in the cache once they are computed. With `-- only if: QUERY`, a part is not even planned
unless that query has rows; it is then an empty table of its `-- columns:`.
"""

import os
import re
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

FOLDER = os.path.dirname(__file__)
COMMON_COLUMNS = {"trace": "the trace's key", "run": "its run", "host": "its host"}


class Definition(NamedTuple):
    sql: str
    is_macro: bool = False

    @property
    def is_stored(self) -> bool:
        return "\n-- stored\n" in self.sql

    @property
    def condition(self) -> str | None:
        return next(iter(re.findall(r"\n-- only if: (.*)", self.sql)), None)

    @property
    def declared_types(self) -> dict[str, str]:
        return dict(re.findall(r"(\w+) (\w+)", ",".join(re.findall(r"-- columns: (.*)", self.sql))))

    @property
    def description(self) -> str:
        header = re.findall(r"-- (.*)\n", re.match(r"(?:-- .*\n)*", self.sql)[0])  # type: ignore[index]
        return " ".join(line for line in header if line != "stored")

    @property
    def columns(self) -> dict[str, str]:
        """What each column means: the comments in the outermost SELECT."""
        select = self.sql[self.sql.rindex("\nSELECT\n") :]
        described = re.findall(r"(\w+)\"?,? +-- (.*)", select)
        return {
            name: text
            for name, text in COMMON_COLUMNS.items()
            if re.search(rf"\b{name},\n", select)
        } | dict(described)


Lazy = Callable[[], Definition]


@cache
def paths(folder: str = "") -> dict[str, str]:
    directory = os.path.join(FOLDER, folder)
    names = sorted(name for name in os.listdir(directory) if name.endswith(".sql"))
    return {name.removesuffix(".sql"): os.path.join(directory, name) for name in names}


@cache
def read(path: str) -> Definition:
    with open(path, encoding="utf-8") as file:
        return Definition(file.read(), os.path.basename(os.path.dirname(path)) == "macros")


def from_folder(folder: str = "") -> dict[str, Lazy]:
    return {name: partial(read, path) for name, path in paths(folder).items()}


def public_views() -> dict[str, Definition]:
    return {name: read(path) for name, path in paths().items()}


def public_macros() -> dict[str, Definition]:
    return {name: read(path) for name, path in paths("macros").items() if not name.startswith("_")}
