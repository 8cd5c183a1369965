"""A long line is skimmed. Whatever it really holds, the result is protobuf's."""

import random

import pytest

import xcol
from tests import oracle
from tests.builders import XSpace, field
from xcol.decode import index, opening

COUNT = 600


@pytest.fixture
def passes(monkeypatch, tmp_path):
    """For each first pass, how many runs it guessed."""
    guessed = []

    def counting(*arguments):
        guessed.append(None)
        found = index.index_trace(*arguments)
        guessed[-1] = sum(run.is_guess for line in found.lines for run in line.runs)
        return found

    monkeypatch.setenv("XCOL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(opening, "index_trace", counting)
    monkeypatch.setattr(index, "BATCH_EVENTS", 20)
    monkeypatch.setattr(index, "BATCH_BYTES", 2000)
    return guessed


def event(start, duration=25, stat=b""):
    head = field(1, 1 + start % 3) + field(2, start) + field(3, duration)
    return field(4, head + field(4, field(1, 1) + (stat or field(4, start**2))))


def events(first=0, stop=COUNT, **options):
    return b"".join(event(10 * at, **options) for at in range(first, stop))


def trace(*lines):
    names = (field(4, field(1, key) + field(2, field(2, b"e%d" % key))) for key in (1, 2, 3))
    return field(1, b"".join(field(3, line) for line in lines) + b"".join(names))


def check(source, passes):
    """Gives the passes that converting made."""
    expected = oracle.Expected(XSpace.FromString(source))
    totals = {}
    for row in expected.views["events"]:
        count, time = totals.get(row["name"], (0, 0))
        totals[row["name"]] = count + (row["num_occurrences"] or 1), time + row["self_ps"]
    streamed = xcol.top(source, by="event").select("name, count, self_ps").fetchall()
    assert {name: (count, time) for name, count, time in streamed} == totals
    passes.clear()
    with xcol.open(source) as dataset:
        oracle.assert_views(dataset, expected)
    return passes


AS_GUESSED = {
    "even": [events()],
    "inside one event": [event(0, 10**6) + events(1)],
    "between other lines": [field(1, 1) + events(0, 3), events(), field(1, 2) + events()],
    "denser later": [events(0, 30, stat=field(5, b"x" * 60)) + events(30)],
    "sparser later": [events(0, 30) + events(30, stat=field(5, b"x" * 60))],
    "ties": [b"".join(event(at // 7, at % 5) for at in range(COUNT))],
    "an aggregate": [events(0, 300) + field(4, field(3, 9) + field(5, 4)) + events(300)],
    "fields after the events": [events() + field(2, b"name") + field(3, 5)],
    "a line out of order beside it": [events(), field(1, 1) + events(25, 50) + events(0, 25)],
}
NOT_AS_GUESSED = {
    "a field among the events": [events(0, 300) + field(3, 5) + events(300)],
    "an early event": [events(0, 300) + event(5, 9000) + events(300)],
    "a late event": [events(0, 100) + event(5000, 1) + events(100)],
    "a second offset": [events(0, 300) + field(4, field(2, 2995) + field(2, 7)) + events(300)],
    "events inside a stat": [
        events(0, 30) + event(295, stat=field(6, events(30, 99))) + events(99)
    ],
    "a timeline in two places": [events(), field(1, 1) + events(0, 3), events(COUNT, COUNT + 3)],
}


@pytest.mark.parametrize("name", AS_GUESSED)
def test_a_right_guess_takes_one_pass(passes, name):
    (guessed,) = check(trace(*AS_GUESSED[name]), passes)
    assert guessed > 3


@pytest.mark.parametrize("name", NOT_AS_GUESSED)
def test_a_wrong_guess_is_found_out(passes, name):
    guessed, then = check(trace(*NOT_AS_GUESSED[name]), passes)
    assert guessed != 0
    assert then == 0


@pytest.mark.parametrize("seed", range(12))
def test_any_line(passes, seed):
    rng = random.Random(seed)
    jitter = rng.choice([0, 0, 3, 30])
    line = b"".join(
        event(at // 2 + rng.randint(0, jitter), rng.choice([0, 1, 4, 500]), field(4, 1 << at % 64))
        for at in range(COUNT)
    )
    assert check(trace(line), passes)


def test_a_wrong_guess_leaves_no_file_behind(passes, tmp_path):
    xcol.convert(trace(*NOT_AS_GUESSED["an early event"]), tmp_path / "data")
    assert len(passes) == 2
    assert len({file.name.split("-")[1] for file in tmp_path.glob("data/*/*.parquet")}) == 1


def test_an_error_names_the_true_event(passes):
    source = trace(events(0, 300) + event(3000, 2**63 - 1) + events(301))
    with pytest.raises(xcol.XcolError, match="in event 300, that int64"):
        xcol.open(source)
