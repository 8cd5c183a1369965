"""Files behind a URL, through fsspec."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, BinaryIO
from urllib.parse import unquote

from xcol.errors import XcolError, missing_extra
from xcol.sources.location import WILDCARD, FileInfo, Location

# The schemes of buckets, and the extra that each needs.
EXTRAS = {"s3": "s3", "gs": "gcs"}
ALIASES = {"s3a": "s3", "gcs": "gs"}
# A secret may hold `/` and `@`. Only a bucket has no `host:port/` that could be taken for one.
LOGIN = r"(?<=://)(?P<user>[^/@:]*)(?::{}(?P<secret>[^@]*(?:@[^/@]*(?=@))*))?@"
BUCKET_LOGIN = re.compile(LOGIN.format(""))
SERVER_LOGIN = re.compile(LOGIN.format(r"(?!\d+/)"))
# In a bucket `?` is a glob; followed by name=value, it starts a signed URL's token.
QUERY = re.compile(r"\?([^/?]*=.*)")
# What drivers call a file's version, the most telling first.
VERSION_KEYS = ("ETag", "generation", "etag", "Last-Modified", "LastModified", "mtime", "created")
UPLOAD_PART_BYTES = 8 << 20
REQUESTS_AT_ONCE = 32


class RemotePath(Location):
    def __init__(self, driver: Any, path: str, prefix: str, secrets: tuple[str, ...]) -> None:
        self._driver = driver
        self.path = path
        self._prefix = prefix  # what the URL has before `path`
        self._secrets = secrets
        self._listed: dict[str, Any] = {}  # what a listing told of it, which saves a request

    @classmethod
    def from_url(cls, url: str) -> "RemotePath":
        scheme, _, rest = url.partition("://")
        scheme = ALIASES.get(scheme.lower(), scheme.lower())
        url = f"{scheme}://{rest}"
        options: dict[str, Any] = {"use_listings_cache": False}
        secrets: list[str] = []
        if login := _login(url):
            secrets = [part for part in login.groups() if part]
            if scheme == "s3":
                options |= {"key": unquote(login["user"]), "secret": unquote(login["secret"] or "")}
        if query := QUERY.search(url):
            secrets.append(query[1])
        shown = _public(url)
        try:
            from fsspec.core import url_to_fs

            driver, path = url_to_fs(shown if scheme in EXTRAS else url, **options)
        except ImportError as error:
            if scheme in EXTRAS:
                raise missing_extra(shown, EXTRAS[scheme]) from None
            raise XcolError(f"{shown} needs fsspec's driver for {scheme}: {error}") from None
        except Exception as error:
            cause = _redact(str(error), secrets)
            raise XcolError(f"{shown} cannot be opened: {cause}. Check the URL.") from None
        prefix = shown.rstrip("/").removesuffix(_public(path).rstrip("/"))
        return cls(driver, path, prefix, tuple(secrets))

    @property
    def filesystem(self) -> Any:
        """What DuckDB is to read through."""
        from xcol.sources.remote_tables import tables_filesystem

        return tables_filesystem(self._driver)

    def __str__(self) -> str:
        return self._prefix + _public(self.path)

    def __truediv__(self, name: str) -> "RemotePath":
        return self._at(f"{self.path.rstrip('/')}/{name}")

    def _at(self, path: str) -> "RemotePath":
        return RemotePath(self._driver, path, self._prefix, self._secrets)

    def _from_listing(self, listing: dict[str, dict[str, Any]]) -> list[Location]:
        found: list[Location] = []
        for path in sorted(listing):
            found.append(location := self._at(path))
            location._listed = listing[path]
        return found

    @property
    def _scheme(self) -> str:
        return str(self).partition("://")[0]

    @contextmanager
    def _as_os_errors(self) -> Iterator[None]:
        """Drivers raise types of their own, and their messages may quote the URL."""
        try:
            yield
        except (XcolError, MemoryError):
            raise
        except FileNotFoundError as error:
            bucket, _, key = self.path.partition("/")
            if self._scheme in EXTRAS and (not key or "bucket does not exist" in str(error)):
                raise XcolError(
                    f"{self._prefix}{bucket}: there is no such bucket. Check its name."
                ) from None
            raise FileNotFoundError("No such file") from None
        except Exception as error:
            cause = _redact(str(error), self._secrets)
            if isinstance(error, PermissionError) or "credential" in type(error).__name__.lower():
                raise PermissionError(cause) from None
            raise (FileExistsError if type(error) is FileExistsError else OSError)(cause) from None

    def absolute(self) -> str:
        return str(self)

    def identity(self) -> str:
        # On a web server the query may be all that tells two files apart. Only a hash is stored.
        query = QUERY.search(self.path) if "://" in self.path else None
        return str(self) + (query[0] if query else "")

    def _details(self) -> dict[str, Any]:
        with self._as_os_errors():
            return self._listed or self._driver.info(self.path)

    def _type(self) -> str | None:
        # Not the driver's exists() or isfile(): those take a refusal for absence.
        with suppress(FileNotFoundError):
            return self._details()["type"]
        return None

    def is_file(self) -> bool:
        return self._type() == "file"

    def exists(self) -> bool:
        return self._type() is not None

    def info(self) -> FileInfo:
        details = self._details()
        size = details["size"] or 0
        version = next(filter(None, map(details.get, VERSION_KEYS)), None)
        return FileInfo(size, f"{size}:{version}") if version else FileInfo.unrepeatable(size)

    def names(self) -> list[str]:
        with suppress(FileNotFoundError), self._as_os_errors():
            paths = self._driver.ls(self.path, detail=False)
            own = self.path.rstrip("/")
            return [self._at(path).name for path in paths if path.rstrip("/") != own]
        return []

    def walk(self) -> Iterator[Location]:
        with self._as_os_errors():
            return iter(self._from_listing(self._driver.find(self.path, detail=True)))

    def glob(self) -> tuple[Location, list[Location]]:
        base = self._at(WILDCARD.split(self.path)[0].rpartition("/")[0])
        with self._as_os_errors():
            return base, self._from_listing(self._driver.glob(self.path, detail=True))

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with self._as_os_errors(), self._driver.open(self.path, "rb") as file:
            yield file

    def read_bytes(self) -> bytes:
        with self._as_os_errors():
            # Without a range, s3fs spends a request on asking for the size.
            return self._driver.cat_file(self.path, start=0)

    def read_each(self, names: list[str]) -> list[bytes]:
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            return list(pool.map(lambda name: (self / name).read_bytes(), names))

    @contextmanager
    def create(self, staging: Location | None = None) -> Iterator[BinaryIO]:
        with self._as_os_errors():
            file = self._driver.open(self.path, "wb", block_size=UPLOAD_PART_BYTES)
            try:
                yield file
                file.close()
            except BaseException:
                with suppress(Exception):
                    file.discard()
                with suppress(AttributeError):
                    file.closed = True  # or its finalizer would upload what it has
                raise

    def write_once(self, content: bytes, staging: Location) -> None:
        if self.exists():  # not every server honours the condition on the write
            raise FileExistsError(str(self))
        with self._as_os_errors():
            self._driver.pipe_file(self.path, content, mode="create")

    def remove(self) -> None:
        with suppress(FileNotFoundError), self._as_os_errors():
            self._driver.rm_file(self.path)

    def unfinished_uploads(self) -> list[tuple[str, Callable[[], None]]]:
        """S3 keeps, and charges for, the parts that a killed process had sent."""
        if self._scheme != "s3":
            return []
        bucket, _, key = self.path.partition("/")

        def abort(upload: dict[str, str]) -> None:
            with suppress(FileNotFoundError), self._as_os_errors():
                self._driver.abort_mpu(bucket, upload["Key"], upload["UploadId"])

        uploads = []
        # The right to list them is a separate one, and not every server has the call.
        with suppress(OSError), self._as_os_errors():
            uploads = self._driver.call_s3(
                "list_multipart_uploads", Bucket=bucket, Prefix=key and f"{key}/"
            ).get("Uploads", [])
        # Deeper ones belong to another dataset.
        depth = key.count("/") + 2 if key else 1
        return [
            (upload["Key"].rpartition("/")[2], partial(abort, upload))
            for upload in uploads
            if upload["Key"].count("/") == depth
        ]


def _login(url: str) -> re.Match[str] | None:
    return (BUCKET_LOGIN if url.partition("://")[0] in EXTRAS else SERVER_LOGIN).search(url)


def _public(url: str) -> str:
    if "://" not in url:
        return url
    if login := _login(url):
        url = url[: login.start()] + url[login.end() :]
    return QUERY.sub("", url)


def _redact(text: str, secrets: list[str] | tuple[str, ...]) -> str:
    for secret in secrets:
        text = text.replace(secret, "***").replace(unquote(secret), "***")
    return " ".join(re.sub(r"\?\S*=\S*", "", text).split()).rstrip(".")
