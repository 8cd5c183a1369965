"""Converting on a Dask cluster of worker processes, on loopback."""

import os
import socket
import subprocess
import sys

import pytest

import xcol
from tests.test_discovery import counts, trace
from tests.test_growth import XCOL, litter
from xcol.store.folder import DatasetFolder

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")


@pytest.fixture(scope="module")
def client():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            silence_logs=50,
            scheduler_kwargs={"dashboard": False},
            **loopback,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def logs(save, tmp_path):
    for events in range(1, 5):
        save(f"logs/{events}.xplane.pb", trace(events))
    return tmp_path / "logs"


def test_by_client_it_gives_what_threads_give(client, logs, tmp_path, monkeypatch):
    sources, query = [logs, trace(9)], "FROM events ORDER BY ALL"
    expected = xcol.convert(sources, tmp_path / "here").sql(query).fetchall()
    monkeypatch.delattr(DatasetFolder, "commit")  # so only another process can have done it
    assert (
        xcol.convert(sources, tmp_path / "out", scheduler=client).sql(query).fetchall() == expected
    )
    assert not litter(tmp_path / "out")
    assert client.submit(abs, -1).result() == 1  # the client is still the caller's


def test_by_address_with_relative_paths_and_one_bad_file(client, logs, save, tmp_path):
    save("logs/bad.xplane.pb", b"")
    command = [*XCOL, "convert", "logs", "-o", "out", "--scheduler", client.scheduler.address]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert "logs/bad.xplane.pb is empty" in done.stderr
    assert (counts(tmp_path / "out"), litter(tmp_path / "out")) == ([1, 2, 3, 4], set())


def test_workers_that_do_not_share_the_output_say_so(client, logs, tmp_path, monkeypatch):
    monkeypatch.setattr(DatasetFolder, "ensure", lambda self: None)  # as on another disk
    with pytest.raises(xcol.XcolError, match="is not there for the workers"):
        xcol.convert(logs, tmp_path / "out", scheduler=client)


def arm(lives, after_commit):
    """Has a worker die at a commit of 2.xplane.pb, once for each file in the folder `lives`."""
    commit = DatasetFolder.commit

    def dying(self, manifest):
        dies = manifest["event_count"] == 2 and os.listdir(lives)
        if after_commit or not dies:
            commit(self, manifest)
        if dies:
            os.remove(os.path.join(lives, dies[0]))
            os._exit(9)

    DatasetFolder.commit = dying


@pytest.mark.filterwarnings("ignore:the Dask cluster has no workers")
@pytest.mark.parametrize(("deaths", "after_commit"), [(1, True), (2, False)])
def test_killed_workers(client, logs, save, tmp_path, deaths, after_commit):
    out, lives = tmp_path / "out", tmp_path / "lives"
    for number in range(deaths):
        save(f"lives/{number}", b"")
    client.wait_for_workers(2)
    client.run(arm, str(lives), after_commit)
    if deaths == 2:  # more than the scheduler allows
        with pytest.raises(xcol.XcolError, match=r"2\.xplane\.pb failed on the cluster"):
            xcol.convert(logs, out, scheduler=client)
        assert 2 not in counts(out)
    xcol.convert(logs, out, scheduler=client)
    assert os.listdir(lives) == []
    assert (counts(out), litter(out)) == ([1, 2, 3, 4], set())


def test_a_scheduler_that_does_not_answer(cli, logs, tmp_path):
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        done = cli("convert", logs, "-o", tmp_path / "out", "--scheduler", address)
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert "no Dask scheduler answers" in done.err
    assert not (tmp_path / "out").exists()


def test_the_missing_extra_is_named(cli, logs, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    done = cli("convert", logs, "-o", tmp_path / "out", "--scheduler", "unused")
    assert done.status == 1
    assert "xcol[dask]" in done.err
