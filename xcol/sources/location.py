"""Where a file or a folder is. Local paths stay clear of fsspec, which is slow to import."""

import glob
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from stat import S_ISREG
from typing import BinaryIO, NamedTuple, TypeVar

from xcol.errors import XcolError

StrPath = str | os.PathLike[str]
WILDCARD = re.compile(r"[*?[]")
PARTIAL = ".partial"
Made = TypeVar("Made")


class FileInfo(NamedTuple):
    size: int
    stamp: str  # changes whenever the file does

    @classmethod
    def unrepeatable(cls, size: int) -> "FileInfo":
        """For a file whose changes nothing tells of, such as a pipe."""
        return cls(size, os.urandom(8).hex())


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
    def glob(self) -> tuple["Location", list["Location"]]:
        """The folder in which this pattern starts, and what the pattern matches."""

    @abstractmethod
    def open(self) -> AbstractContextManager[BinaryIO]: ...

    @abstractmethod
    def create(self, staging: "Location | None" = None) -> AbstractContextManager[BinaryIO]:
        """A new file, which appears whole or not at all. It is staged beside itself by default."""

    @abstractmethod
    def write_once(self, content: bytes, staging: "Location") -> None:
        """As `create`, but of all who write here only the first succeeds."""

    @abstractmethod
    def remove(self) -> None:
        """Removes a file, if it is there."""

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return file.read()

    def read_each(self, names: list[str]) -> list[bytes]:
        """The contents of these files of this folder."""
        return [(self / name).read_bytes() for name in names]

    def unfinished_uploads(self) -> list[tuple[str, Callable[[], None]]]:
        """The file name of each upload begun below this folder, and what aborts it."""
        return []

    def remove_if_empty(self) -> None:  # noqa: B027
        """Removes a folder that holds nothing. A bucket has no such folders."""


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
        if not S_ISREG(stat.st_mode):
            return FileInfo.unrepeatable(0)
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
            # A run is named after its folder, not after a link to it such as `latest`.
            subfolders.sort(key=lambda name: (os.path.islink(os.path.join(folder, name)), name))
            yield from (LocalPath(os.path.join(folder, name)) for name in sorted(files))

    def glob(self) -> tuple[Location, list[Location]]:
        # A folder that exists is no pattern: `logs[1]/*.pb` looks in `logs[1]`.
        base = os.path.dirname(self.path)
        while base != os.path.dirname(base) and not os.path.isdir(base):
            base = os.path.dirname(base)
        paths = glob.glob(glob.escape(base) + self.path[len(base) :], recursive=True)
        return LocalPath(base or "."), [LocalPath(path) for path in sorted(paths)]

    def open(self) -> BinaryIO:
        return open(self.path, "rb")

    def create(self, staging: Location | None = None) -> AbstractContextManager[BinaryIO]:
        return self._staged(staging or LocalPath(os.path.dirname(self.path) or "."), os.replace)

    def write_once(self, content: bytes, staging: Location) -> None:
        with self._staged(staging, _rename_unless_taken) as file:
            file.write(content)

    @contextmanager
    def _staged(self, staging: Location, rename: Callable[[str, str], None]) -> Iterator[BinaryIO]:
        partial = LocalPath(staging.path) / f"{self.name}.{os.urandom(4).hex()}{PARTIAL}"
        try:
            with _in_folder(partial.path, lambda: open(partial.path, "wb")) as file:
                yield file
            _in_folder(self.path, lambda: rename(partial.path, self.path))
        except BaseException:
            with suppress(OSError):
                partial.remove()
            raise

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            os.remove(self.path)

    def remove_if_empty(self) -> None:
        with suppress(OSError):
            os.rmdir(self.path)


def _in_folder(path: str, make: Callable[[], Made]) -> Made:
    """Makes a file and its folder, which another process may remove for as long as it is empty."""
    for _ in range(3):
        with suppress(FileNotFoundError):
            return make()
        with suppress(FileExistsError, FileNotFoundError):
            os.makedirs(os.path.dirname(path))
    return make()


def _rename_unless_taken(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except (FileExistsError, FileNotFoundError):
        raise
    except OSError:  # this file system has no hard links
        if os.path.exists(target):
            raise FileExistsError(target) from None
        os.rename(source, target)
    LocalPath(source).remove()


def locate(source: StrPath) -> Location:
    text = os.fspath(source)
    if not text:
        raise XcolError("an empty path was given. Name a file or a folder.")
    if "\0" in text:
        raise XcolError("a path holds a NUL character. Give a trace's content as bytes, not text.")
    if chained := re.match(r"(\w+::)+\w+://", text):
        raise XcolError(f"{chained[0]}... is a chained URL. Give the plain URL.")
    if text.startswith("file://"):
        from urllib.request import url2pathname

        return LocalPath(url2pathname(re.sub("^file://(localhost(?=/))?", "", text)))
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
