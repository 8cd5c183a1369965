import json
import os
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

import xcol
from xcol.cli.main import main

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

TRAIN = Path(__file__).parent.parent / "data" / "train.xplane.pb"


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XCOL_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def samples():
    """The folder with traces/ and context/: public captures, not in this repository."""
    if not os.environ.get("XCOL_SAMPLES"):
        pytest.skip("XCOL_SAMPLES is not set")
    return Path(os.environ["XCOL_SAMPLES"])


@pytest.fixture
def query():
    """The rows of a query on the bytes of a trace."""

    def rows(trace, sql):
        with xcol.open(trace) as dataset:
            return dataset.sql(sql).fetchall()

    return rows


@pytest.fixture
def save(tmp_path):
    """Writes bytes to a path below the test's folder."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    return write


class Finished(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Runs a command in this process."""

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Finished(status, *capsys.readouterr())

    return run


def records(relation):
    return [dict(zip(relation.columns, row, strict=True)) for row in relation.fetchall()]
