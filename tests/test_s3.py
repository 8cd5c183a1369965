"""Buckets as source, output and dataset, against an S3 server on loopback."""

import gzip
import itertools
import logging
import os
import subprocess
import sys
import threading

import pytest

import xcol
from tests.test_discovery import counts, trace
from tests.test_growth import MOMENTS, XCOL, overtake
from xcol.sources.location import locate
from xcol.sources.remote import UPLOAD_PART_BYTES
from xcol.store.folder import DatasetFolder, new_version

boto3 = pytest.importorskip("boto3")
moto = pytest.importorskip("moto.server")
s3fs = pytest.importorskip("s3fs")
remote_tables = pytest.importorskip("xcol.sources.remote_tables")

BUCKET_NUMBERS = itertools.count()
DENIED = b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
DIES_WHILE_UPLOADING = """
import os, sys
from xcol.sources.location import locate
with locate(sys.argv[1]).create(None) as file:
    file.write(bytes(int(sys.argv[2])))
    os._exit(9)
"""


class Server:
    """moto's server behind a gate, where a test can watch, delay or refuse each request."""

    def __init__(self):
        self.moto = moto.create_backend_app("s3")
        self.one_at_a_time = threading.Lock()
        self.reset()

    def reset(self):
        self.requests = []
        self.refuses = lambda request: False

    def __call__(self, request, respond):
        self.requests.append(request)
        if self.refuses(request):
            request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
            respond("403 Forbidden", [("Content-Type", "application/xml")])
            return [DENIED]
        with self.one_at_a_time:
            return list(self.moto(request, respond))


@pytest.fixture(scope="module")
def server():
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    gate = Server()
    listener = make_server("127.0.0.1", 0, gate, threaded=True)
    threading.Thread(target=listener.serve_forever, daemon=True).start()
    gate.address = f"127.0.0.1:{listener.port}"
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("AWS_", "FSSPEC_")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://{gate.address}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }.items():
            patch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()
        gate.client = boto3.Session().client("s3")
        yield gate
        s3fs.S3FileSystem.clear_instance_cache()
    listener.shutdown()


class Bucket:
    def __init__(self, client):
        self.client = client
        self.name = f"bucket{next(BUCKET_NUMBERS)}"
        self.url = f"s3://{self.name}"
        client.create_bucket(Bucket=self.name)

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content, ACL="public-read")

    def names(self, prefix=""):
        listing = self.client.list_objects_v2(Bucket=self.name, Prefix=prefix)
        return [item["Key"] for item in listing.get("Contents", [])]

    def read(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def uploads(self):
        listing = self.client.list_multipart_uploads(Bucket=self.name)
        return [upload["Key"] for upload in listing.get("Uploads", [])]


@pytest.fixture
def bucket(server):
    server.reset()
    return Bucket(server.client)


def test_a_bucket_as_source(bucket):
    bucket.put("logs/train/plugins/profile/r/a.xplane.pb", trace(1))
    bucket.put("logs/train/plugins/profile/r/b.xplane.pb.gz", gzip.compress(trace(2)))
    bucket.put("logs/train/plugins/profile/r/a.hlo_proto.pb", b"other")
    bucket.put("logs2/c.xplane.pb", trace(3))
    rows = xcol.open(f"{bucket.url}/logs/").sql("SELECT run, host, path FROM traces ORDER BY ALL")
    path = f"{bucket.url}/logs/train/plugins/profile/r/a.xplane.pb"
    assert rows.fetchall()[0] == ("train/r", "a", path)
    assert counts(f"{bucket.url}/logs") == counts(f"{bucket.url}/l?gs/**/*.xplane.*") == [1, 2]
    assert counts(f"S3A://{bucket.name}") == [1, 2, 3]
    assert counts(path) == [1]
    bucket.put(path.removeprefix(f"{bucket.url}/"), trace(4))
    assert counts(path) == [4]


@pytest.mark.parametrize("name", ["out", "it's [1]/name=x é*"])
def test_a_bucket_as_output_and_as_dataset(cli, server, bucket, name):
    logs, out = f"{bucket.url}/logs/{name}", f"{bucket.url}/{name}"
    bucket.put(f"logs/{name}/a.xplane.pb", trace(1))
    bucket.put(f"logs/{name}/b.xplane.pb", trace(2))
    assert cli("convert", logs, "-o", out).status == 0
    assert cli("top", out, "--by=event", "--format=json").json[0]["count"] == 3
    server.reset()
    assert "Skipped 1 trace" in cli("convert", f"{logs}/a.xplane.pb", "-o", out).out
    assert not [
        r for r in server.requests if r["REQUEST_METHOD"] == "GET" and ".pb" in r["PATH_INFO"]
    ]
    bucket.put(f"logs/{name}/a.xplane.pb", trace(5))
    assert "--overwrite" in cli("convert", logs, "-o", out).err
    assert cli("convert", logs, "-o", out, "--overwrite").status == 0
    assert counts(out) == [2, 5]
    assert len(bucket.names(f"{name}/events/")) == len(bucket.names(f"{name}/traces/")) == 2
    assert bucket.uploads() == []


def test_a_downloaded_dataset_opens_and_knows_downloaded_traces(cli, bucket, save, tmp_path):
    bucket.put("logs/a.xplane.pb", trace(2))
    xcol.convert(f"{bucket.url}/logs", f"{bucket.url}/out")
    for key in bucket.names():
        save(key, bucket.read(key))
    assert "a.xplane.pb is skipped" in cli("convert", tmp_path / "logs", "-o", tmp_path / "out").err
    assert counts(tmp_path / "out") == [2]


def test_each_reason_for_finding_nothing_has_its_message(cli, server, bucket, save):
    bucket.put("logs/notes.txt", b"text")
    server.refuses = lambda request: request["PATH_INFO"].startswith("/locked")
    file = save("a.xplane.pb", trace())
    for url, as_source, as_output in [
        ("s3://locked/logs", "Access was refused", "Access was refused"),
        ("s3://locked", "Access was refused", "Access was refused"),
        ("s3://absent/logs", "no such bucket", "no such bucket"),
        ("s3://absent", "no such bucket", "no such bucket"),
        (f"{bucket.url}/logs", "holds no trace", "holds other files"),
        (f"{bucket.url}/absent", "does not exist", None),
    ]:
        attempts = [(cli("info", url), as_source)]
        attempts += [(cli("convert", file, "-o", url), as_output)] if as_output else []
        for done, message in attempts:
            assert (done.status, done.err.count("\n")) == (1, 1)
            assert message in done.err
    assert bucket.names() == ["logs/notes.txt"]


def test_no_keys_at_all_is_a_refusal(bucket):
    environment = {name: value for name, value in os.environ.items() if "ACCESS_KEY" not in name}
    done = subprocess.run([*XCOL, "info", bucket.url], env=environment, capture_output=True)
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1)
    assert b"credentials" in done.stderr


@pytest.mark.parametrize("secret", ["12/hunter2+x", "p%2Fhunter2@x"])
def test_a_urls_credentials_are_used_but_never_stored_or_printed(cli, server, bucket, secret):
    bucket.put("logs/a.xplane.pb", trace(1))
    bucket.put("logs/bad.xplane.pb", b"")
    url = f"s3://KEYID:{secret}@{bucket.name}"
    server.reset()
    said = [cli("convert", f"{url}/logs?token=hunter2", "-o", f"{url}/out")]
    said += [cli("sql", f"{url}/out", "FROM events JOIN traces USING (trace)", "--format=json")]
    assert len(said[-1].json) == 1
    assert all("KEYID" in request["HTTP_AUTHORIZATION"] for request in server.requests)
    said += [cli("info", f"{url}/logs"), cli("info", f"{url}/absent"), cli("info", f"{url}x")]
    server.refuses = lambda request: True
    said += [cli("info", f"{url}/out")]
    server.reset()
    kept = [*map(bucket.read, bucket.names()), *bucket.names()]
    assert "hunter2" not in repr([said, kept])
    assert "KEYID" not in repr([said, kept])
    assert "Skipped 1" in cli("convert", f"{bucket.url}/logs", "-o", f"{bucket.url}/out").out


def test_signed_web_urls(cli, server, bucket, tmp_path):
    bucket.put("a.xplane.pb", trace(2))
    plain = f"http://{server.address}/{bucket.name}/a.xplane.pb"
    server.refuses = lambda request: not request["QUERY_STRING"].endswith("hunter2")
    assert counts(f"{plain}?signature=hunter2") == [2]
    dataset = xcol.convert(f"{plain}?signature=hunter2", tmp_path)
    assert dataset.sql("SELECT host, path FROM traces").fetchall() == [("a", plain)]
    renewed = cli("convert", f"{plain}?day=2&signature=hunter2", "-o", tmp_path)
    assert "Skipped 1" in renewed.out
    refused = cli("info", f"{plain}?signature=hunter2-expired")
    assert refused.status == 1
    kept = [path.read_bytes() for path in tmp_path.rglob("*.json")]
    assert "hunter2" not in repr([renewed, refused, kept])


@pytest.mark.parametrize(("scheme", "extra"), [("s3", "xcol[s3]"), ("gs", "xcol[gcs]")])
def test_a_missing_extra_is_named(cli, server, monkeypatch, scheme, extra):
    monkeypatch.setitem(sys.modules, "fsspec.core", None)  # so no driver is ever made
    done = cli("info", f"{scheme}://bucket/logs")
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert extra in done.err


def test_many_traces_take_no_round_trips_in_series(cli, server, bucket):
    for events in range(1, 9):
        bucket.put(f"logs/{events}.xplane.pb", trace(events))
    out = f"{bucket.url}/out"
    xcol.convert(f"{bucket.url}/logs", out)
    folders, all_eight = ("traces", "events"), threading.Barrier(8, timeout=20)

    def wait_for_all(request):
        if request["PATH_INFO"].startswith(tuple(f"/{bucket.name}/out/{f}/" for f in folders)):
            all_eight.wait()

    server.reset()
    server.refuses = wait_for_all
    assert counts(out) == [1, 2, 3, 4, 5, 6, 7, 8]
    for folder in folders:
        assert sum(f"/out/{folder}/" in request["PATH_INFO"] for request in server.requests) == 8
    assert not all_eight.broken
    assert "Skipped 8" in cli("convert", f"{bucket.url}/logs", "-o", out).out
    assert not [request for request in server.requests if ".pb" in request["PATH_INFO"]]


def test_files_longer_than_what_is_kept_of_them(bucket, monkeypatch):
    monkeypatch.setattr(remote_tables, "TAIL_BYTES", 3000)
    monkeypatch.setattr(remote_tables, "KEPT_BYTES", 0)
    dataset = xcol.convert([trace(5000), trace(2)], f"{bucket.url}/out")
    query = "SELECT sum(start_ps), sum(duration_ps) FROM events"
    assert dataset.sql(query).fetchall() == [(10 * sum(range(5000)) + 10, 7 * 5002)]


def test_a_users_own_sql_reads_and_writes_the_bucket_as_it_is_now(bucket):
    dataset = xcol.convert(trace(2), f"{bucket.url}/out")
    for number in (1, 2000):
        dataset.sql(f"COPY (SELECT {number} AS n) TO '{bucket.url}/mine.csv'")
        assert dataset.sql(f"FROM '{bucket.url}/m*.csv'").fetchall() == [(number,)]


@pytest.mark.parametrize("moment", MOMENTS)
def test_two_converts_of_one_trace_into_a_bucket(bucket, monkeypatch, moment):
    out, readers = f"{bucket.url}/out", []
    overtake(monkeypatch, *moment, lambda: readers.append(xcol.convert(trace(3), out)))
    xcol.convert(trace(3), out)
    assert readers[0].sql("SELECT count(*) FROM events").fetchall() == [(3,)]
    assert len(bucket.names("out/events/")) == 1


@pytest.mark.parametrize("refused", ["/out/events/", "/out/traces/"])
def test_a_refused_write_leaves_nothing(cli, server, bucket, save, refused):
    server.refuses = lambda r: r["REQUEST_METHOD"] == "PUT" and refused in r["PATH_INFO"]
    done = cli("convert", save("a.xplane.pb", trace()), "-o", f"{bucket.url}/out")
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert "Access was refused" in done.err
    assert bucket.names() == bucket.uploads() == []


@pytest.mark.parametrize("size", [10, UPLOAD_PART_BYTES + 10])
def test_an_upload_is_whole_or_absent(bucket, size):
    folder = DatasetFolder(locate(bucket.url))
    with pytest.raises(KeyboardInterrupt), folder.create(folder.root / "half") as file:
        file.write(bytes(size))
        raise KeyboardInterrupt
    del file
    with folder.create(folder.root / "whole") as file:
        file.write(bytes(size))
    assert (bucket.names(), bucket.uploads()) == (["whole"], [])
    assert len(bucket.read("whole")) == size


def test_a_second_run_aborts_the_uploads_of_a_killed_one(bucket, tmp_path):
    (key,) = xcol.convert(trace(2), tmp_path).stored
    name = f"events/{key}-{new_version()}-0.parquet"
    command = [sys.executable, "-c", DIES_WHILE_UPLOADING, f"{bucket.url}/out/{name}"]
    assert subprocess.run([*command, str(UPLOAD_PART_BYTES + 1)]).returncode == 9
    assert bucket.uploads() == [f"out/{name}"]
    others = [f"out2/{name}", f"out/inner/{name}", "out/events/someone-elses"]
    for other in others:
        bucket.client.create_multipart_upload(Bucket=bucket.name, Key=other)
    xcol.convert(trace(2), f"{bucket.url}/out")
    assert sorted(bucket.uploads()) == sorted(others)
