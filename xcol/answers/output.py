"""Where a report or an export may be written."""

import os
from typing import TYPE_CHECKING

from xcol.errors import XcolError, naming
from xcol.sources.location import Location, StrPath, locate

if TYPE_CHECKING:
    from xcol.dataset import Dataset


def output_file(
    output: StrPath, sources: list["Dataset"], suffixes: tuple[str, ...], advice: str
) -> Location:
    """`advice` says which suffixes there are. The file may replace nothing that is read."""
    target = locate(output)
    if not target.name.lower().endswith(suffixes):
        raise XcolError(f"{target} names no format. {advice}")
    with naming(str(target)):
        if target.exists() and not target.is_file():
            raise XcolError(f"{target} is a folder. Name a file.")
    place = _real(target.absolute())
    for source in sources:
        # A trace that is named outright may have any suffix.
        if any(place == _real(trace.manifest["path"]) for trace in source.stored.values()):
            raise XcolError(f"{target} is one of the source traces. Give another name.")
        for folder in source.folders:
            if place.startswith(_real(folder.root.absolute()).rstrip("/") + "/"):
                raise XcolError(
                    f"{target} is inside the dataset {folder.root}. Write it elsewhere."
                )
    return target


def _real(path: str) -> str:
    if "://" in path:
        return path
    return os.path.normcase(os.path.realpath(path)).replace(os.sep, "/")
