"""Where a file or a folder is. Local paths stay clear of fsspec, which is slow to import."""

import glob
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from typing import BinaryIO, NamedTuple

from xcol.errors import XcolError

StrPath = str | os.PathLike[str]


class FileInfo(NamedTuple):
    size: int
    stamp: str  # changes whenever the file does


class Location(ABC):
    """`str()` of a location is safe to print and to store: it holds no credential."""

    path: str

    @property
    def name(self) -> str:
        return re.split(r"[/\\]" if os.name == "nt" else "/", self.path.rstrip("/"))[-1]

    @abstractmethod
    def __truediv__(self, name: str) -> "Location": ...

    @abstractmethod
    def absolute(self) -> str:
        """The full path or URL, with `/` between its parts."""

    @abstractmethod
    def identity(self) -> str:
        """The same for every spelling of this place, and for no other place anywhere."""

    @abstractmethod
    def is_file(self) -> bool: ...

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def info(self) -> FileInfo: ...

    @abstractmethod
    def names(self) -> list[str]:
        """What this folder holds; nothing if it does not exist."""

    @abstractmethod
    def walk(self) -> Iterator["Location"]:
        """The files below this folder."""

    @abstractmethod
    def glob(self) -> list["Location"]: ...

    @abstractmethod
    def open(self) -> AbstractContextManager[BinaryIO]: ...

    @abstractmethod
    def create(self, staging: "Location") -> AbstractContextManager[BinaryIO]:
        """A new file, which appears whole or not at all. It may pass through `staging`."""

    @abstractmethod
    def remove(self) -> None:
        """Removes a file, if it is there."""

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return file.read()


class LocalPath(Location):
    def __init__(self, path: str) -> None:
        self.path = path

    def __str__(self) -> str:
        return os.fsencode(self.path).decode(errors="replace")

    def __reduce__(self) -> tuple:
        # A worker of a cluster has another working folder.
        return LocalPath, (os.path.abspath(self.path),)

    def __truediv__(self, name: str) -> "LocalPath":
        return LocalPath(os.path.join(self.path, name))

    def absolute(self) -> str:
        return str(LocalPath(os.path.abspath(self.path))).replace(os.sep, "/")

    def identity(self) -> str:
        return f"{_machine()}:{os.path.normcase(os.path.realpath(self.path))!a}"

    def is_file(self) -> bool:
        return self.exists() and not os.path.isdir(self.path)

    def exists(self) -> bool:
        try:
            os.stat(self.path)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def info(self) -> FileInfo:
        stat = os.stat(self.path)
        return FileInfo(stat.st_size, f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}")

    def names(self) -> list[str]:
        try:
            return os.listdir(self.path)
        except FileNotFoundError:
            return []

    def walk(self) -> Iterator["LocalPath"]:
        def refuse(error: OSError) -> None:
            raise XcolError(f"{error.filename}: {error.strerror}. Name the traces beside it.")

        seen = set()
        for folder, subfolders, files in os.walk(self.path, onerror=refuse, followlinks=True):
            if (real := os.path.realpath(folder)) in seen:
                subfolders.clear()
                continue
            seen.add(real)
            subfolders.sort()
            yield from (LocalPath(os.path.join(folder, name)) for name in sorted(files))

    def glob(self) -> list[Location]:
        return [LocalPath(path) for path in sorted(glob.glob(self.path, recursive=True))]

    def open(self) -> BinaryIO:
        return open(self.path, "rb")

    @contextmanager
    def create(self, staging: Location) -> Iterator[BinaryIO]:
        partial = LocalPath(staging.path) / f"{self.name}.{os.urandom(4).hex()}.partial"
        os.makedirs(staging.path, exist_ok=True)
        try:
            with open(partial.path, "wb") as file:
                yield file
            os.makedirs(os.path.dirname(self.path) or ".", exist_ok=True)
            os.replace(partial.path, self.path)
        except BaseException:
            partial.remove()
            raise

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            os.remove(self.path)


def locate(source: StrPath) -> Location:
    text = os.fspath(source)
    if not text:
        raise XcolError("an empty path was given. Name a file or a folder.")
    if text.startswith("file://"):
        from urllib.request import url2pathname

        return LocalPath(url2pathname(text.removeprefix("file://")))
    # A scheme has two letters or more, so C://logs is a path.
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", text):
        from xcol.sources.remote import RemotePath

        return RemotePath.from_url(text)
    return LocalPath(text if os.path.lexists(text) else os.path.expanduser(text))


@cache
def _machine() -> str:
    """Host names repeat (`localhost`), so the system's id is added where there is one."""
    import socket

    with suppress(OSError), open("/etc/machine-id", encoding="ascii") as file:
        return f"{socket.gethostname()}/{file.read().strip()}"
    return socket.gethostname()
