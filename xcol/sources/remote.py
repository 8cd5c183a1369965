"""Files behind a URL, through fsspec."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO
from urllib.parse import unquote

from xcol.errors import XcolError, missing_extra
from xcol.sources.location import FileInfo, Location

EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}
# A secret key may hold a slash, which must not be taken for the end of `host:port`.
USER_INFO = re.compile(r"(?<=://)(?P<user>[^/@:]*)(?::(?P<secret>(?!\d+/)[^@]*|[^/]*))?@")
UPLOAD_PART_BYTES = 8 << 20


class RemotePath(Location):
    def __init__(self, filesystem: Any, path: str, prefix: str, secrets: tuple[str, ...]) -> None:
        self.filesystem = filesystem
        self.path = path
        self._prefix = prefix  # what the URL has before `path`
        self._secrets = secrets

    @classmethod
    def from_url(cls, url: str) -> "RemotePath":
        scheme = url.partition("://")[0].lower()
        options: dict[str, Any] = {"use_listings_cache": False}
        secrets: list[str] = []
        if login := USER_INFO.search(url):
            secrets = [part for part in login.groups() if part]
            if EXTRAS.get(scheme) == "s3":
                options |= {"key": unquote(login["user"]), "secret": unquote(login["secret"] or "")}
            if scheme in EXTRAS:
                url = USER_INFO.sub("", url, count=1)
        # In a bucket `?` is a glob; followed by name=value, it starts a signed URL's token.
        if query := re.search(r"\?([^/?]*=.*)", url):
            secrets.append(query[1])
            if scheme in EXTRAS:
                url = url[: query.start()]
        shown = _public(url)
        try:
            from fsspec.core import url_to_fs

            filesystem, path = url_to_fs(url, **options)
        except ImportError as error:
            if scheme in EXTRAS:
                raise missing_extra(shown, EXTRAS[scheme]) from None
            raise XcolError(f"{shown} needs fsspec's driver for {scheme}: {error}") from None
        except Exception as error:
            cause = _redact(str(error), secrets)
            raise XcolError(f"{shown} cannot be opened: {cause}. Check the URL.") from None
        prefix = shown.rstrip("/").removesuffix(_public(path).rstrip("/"))
        return cls(filesystem, path, prefix, tuple(secrets))

    def __str__(self) -> str:
        return self._prefix + _public(self.path)

    def __truediv__(self, name: str) -> "RemotePath":
        return self._at(f"{self.path.rstrip('/')}/{name}")

    def _at(self, path: str) -> "RemotePath":
        return RemotePath(self.filesystem, path, self._prefix, self._secrets)

    @contextmanager
    def _as_os_errors(self) -> Iterator[None]:
        """Drivers raise types of their own, and their messages may quote the URL."""
        try:
            yield
        except (XcolError, MemoryError):
            raise
        except Exception as error:
            kind = (
                type(error) if isinstance(error, PermissionError | FileNotFoundError) else OSError
            )
            if "credential" in type(error).__name__.lower():
                kind = PermissionError
            cause = "No such file" if kind is FileNotFoundError else str(error)
            raise kind(_redact(cause, self._secrets)) from None

    def absolute(self) -> str:
        return str(self)

    def identity(self) -> str:
        return str(self)

    def _details(self) -> dict[str, Any]:
        # Not the driver's exists() or isfile(): those take a refusal for absence.
        with suppress(FileNotFoundError), self._as_os_errors():
            return self.filesystem.info(self.path)
        return {}

    def is_file(self) -> bool:
        return self._details().get("type") == "file"

    def exists(self) -> bool:
        return bool(self._details())

    def info(self) -> FileInfo:
        with self._as_os_errors():
            details = self.filesystem.info(self.path)
        versions = ("size", "ETag", "etag", "generation", "LastModified", "mtime", "created")
        return FileInfo(details["size"] or 0, ":".join(str(details.get(k, "")) for k in versions))

    def names(self) -> list[str]:
        with suppress(FileNotFoundError), self._as_os_errors():
            paths = self.filesystem.ls(self.path, detail=False)
            own = self.path.rstrip("/")
            return [self._at(path).name for path in paths if path.rstrip("/") != own]
        return []

    def walk(self) -> Iterator["RemotePath"]:
        with self._as_os_errors():
            return map(self._at, sorted(self.filesystem.find(self.path)))

    def glob(self) -> list[Location]:
        with self._as_os_errors():
            return [self._at(path) for path in sorted(self.filesystem.glob(self.path))]

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with self._as_os_errors(), self.filesystem.open(self.path, "rb") as file:
            yield file

    def read_bytes(self) -> bytes:
        with self._as_os_errors():
            return self.filesystem.cat_file(self.path)

    @contextmanager
    def create(self, staging: Location) -> Iterator[BinaryIO]:
        with self._as_os_errors():
            file = self.filesystem.open(
                self.path, "wb", block_size=UPLOAD_PART_BYTES, autocommit=False
            )
            try:
                with file:
                    yield file
            except BaseException:
                file.discard()
                raise
            file.commit()

    def remove(self) -> None:
        with suppress(FileNotFoundError), self._as_os_errors():
            self.filesystem.rm_file(self.path)


def _public(url: str) -> str:
    return re.sub(r"\?[^/?]*=.*", "", USER_INFO.sub("", url, count=1)) if "://" in url else url


def _redact(text: str, secrets: list[str] | tuple[str, ...]) -> str:
    for secret in secrets:
        text = text.replace(secret, "***").replace(unquote(secret), "***")
    return " ".join(re.sub(r"\?\S*=\S*", "", text).split()).rstrip(".")
