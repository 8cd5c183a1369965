"""The format's promises. tests/datasets/ has one dataset of each released version, as it was."""

import re
import shutil
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest

import xcol
from tests.builders import XSpace
from tests.conftest import TRAIN
from xcol.generated.fields import MESSAGES
from xcol.store.folder import FORMAT_VERSION, TABLES
from xcol.views import library

DATASETS = Path(__file__).parent / "datasets"
PAGE = Path(__file__).parent.parent / "docs" / "dataset.md"
ORIGINAL = XSpace.FromString(TRAIN.read_bytes())
EVENTS = [event for plane in ORIGINAL.planes for line in plane.lines for event in line.events]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_released_dataset_opens_whole(version, tmp_path):
    dataset = xcol.open(shutil.copytree(DATASETS / f"version-{version}.xcol", tmp_path / "moved"))
    dataset.export(tmp_path / "back.xplane.pb")
    assert XSpace.FromString((tmp_path / "back.xplane.pb").read_bytes()) == ORIGINAL
    assert dataset.sql("SELECT cpu_milli FROM batch_resources").fetchall() == [(2500,)]
    fresh = xcol.open(TRAIN)
    for view in ("events", "ops", "steps"):
        query = f"SELECT * EXCLUDE (trace, run, host) FROM {view} ORDER BY ALL"
        assert dataset.sql(query).fetchall() == fresh.sql(query).fetchall()
    for view in library.public_views():
        dataset.sql(f"FROM {view}").fetchall()


def test_other_readers_need_no_xcol(tmp_path, monkeypatch):
    polars = pytest.importorskip("polars")
    monkeypatch.chdir(tmp_path)
    xcol.convert(TRAIN, "run.xcol")
    (query,) = re.findall(r"```sql\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    _, counts, durations = zip(*duckdb.connect().sql(query).fetchall(), strict=True)
    assert (sum(counts), sum(durations)) == (
        len(EVENTS),
        sum(event.duration_ps for event in EVENTS),
    )
    for table, message in TABLES.items():
        by_arrow, by_polars = (
            pq.read_table(f"run.xcol/{table}"),
            polars.read_parquet(f"run.xcol/{table}"),
        )
        assert by_arrow.column_names == [field[0] for field in MESSAGES[message]]
        assert by_arrow.to_pylist() == by_polars.to_dicts()
