import csv
import io
import os
import signal
import subprocess
import sys
import time
from functools import partial

import pytest

import xcol
from tests.builders import (
    XSpace,
    event,
    gpu,
    host,
    kernel,
    line,
    space,
    stream,
    tpu,
    tpu_op,
    xla_ops,
)
from tests.conftest import TRAIN, records
from xcol.display import terminal
from xcol.display.values import for_people

HOSTILE = [
    "</script><b>",
    "'; DROP",
    "=1+1",
    "[red]x[/red]",
    "\x1b[31mred",
    " @SUM(1)",
    'a,"b"\nc',
    "nul\0",
    "-2",
]
ANSWERS = ["info", "top", "steps", "devices", "memory", "roofline"]
XCOL = [sys.executable, "-m", "xcol"]


@pytest.fixture
def hostile(save):
    kernels = [
        kernel(name, 100 * place, 100 * place + 50 - place) for place, name in enumerate(HOSTILE)
    ]
    return save("host.xplane.pb", space(gpu(stream(*kernels))))


def test_names_are_exact_in_json(cli, hostile):
    assert [row["name"] for row in cli("top", hostile, "--format", "json").json] == HOSTILE


def test_names_are_never_formulas_in_csv(cli, hostile):
    rows = csv.DictReader(io.StringIO(cli("top", hostile, "--format", "csv").out))
    assert [row["name"] for row in rows] == [
        ("'" if name[0] in "= -" else "") + name for name in HOSTILE
    ]


def test_names_are_text_in_a_table_and_a_notebook(cli, hostile):
    out = cli("top", hostile).out
    assert "[red]x[/red]" in out
    assert r"\x1b[31mred" in out
    assert "\x1b" not in out
    dataset = xcol.open(hostile.rename(hostile.with_name("<i>.xplane.pb")))
    assert "<td>&lt;i&gt;</td>" in dataset._repr_html_()
    assert "&lt;/script&gt;" in dataset.top()._repr_mimebundle_()["text/html"]


def test_numbers_are_exact(cli):
    query = """
        SELECT sum(x) AS s, max(x)::UBIGINT AS u, -5 AS n, 0.5 AS d, 'nan'::DOUBLE AS f,
            NULL AS z, '' AS e, 'a'::BLOB AS b, 1 AS n
        FROM (VALUES (18446744073709551615), (2)) t(x)
    """
    expected = {
        "s": 2**64 + 1,
        "u": 2**64 - 1,
        "n": -5,
        "d": 0.5,
        "f": "NaN",
        "z": None,
        "e": "",
        "b": "YQ==",
        "n_": 1,
    }
    assert cli("sql", TRAIN, "--format", "json", query).json == [expected]
    assert (
        cli("sql", TRAIN, query, "--format", "csv").out.splitlines()[1]
        == f'{2**64 + 1},{2**64 - 1},-5,0.5,nan,,"",YQ==,1'
    )


def test_only_a_table_cuts_rows_and_it_says_so(cli):
    query = "FROM range(10000)"
    assert [row["range"] for row in cli("sql", TRAIN, query, "--format", "json").json] == list(
        range(10000)
    )
    assert len(cli("sql", TRAIN, query, "--format", "csv").out.splitlines()) == 10001
    assert "Cut to the first 30 rows" in cli("sql", TRAIN, query).out
    assert cli("sql", TRAIN, "FROM range(0)", "--format", "json").json == []


@pytest.mark.parametrize(
    ("column", "value", "text"),
    [
        ("self_ps", 12_345_000_000, "12.3 ms"),
        ("self_ps", 999_700, "1.00 µs"),
        ("peak_bytes", 4_402_341_478, "4.10 GiB"),
        ("busy_share", 0.8654, "86.5%"),
        ("change_ps_per_step", 1500, "+1.50 ns"),
        ("count(duration_ps)", 12000, "12,000"),
        ("line_id", -6803497964841705189, "-6803497964841705189"),
    ],
)
def test_values_for_people(column, value, text):
    assert for_people(column, value) == text


@pytest.mark.filterwarnings("ignore::xcol.XcolWarning")
@pytest.mark.parametrize("command", ANSWERS)
def test_each_command_is_one_call(cli, command):
    assert cli(command, TRAIN, "--format", "json").json == records(
        getattr(xcol.open(TRAIN), command)()
    )
    assert cli(command, TRAIN).status == 0


@pytest.mark.parametrize("command", [*ANSWERS[1:], "sql"])
def test_totals_come_with_a_warning_if_events_were_dropped(cli, save, command):
    path = save(
        "a.xplane.pb",
        space(
            tpu(
                xla_ops(tpu_op("a", 0, 5)),
                line("XLA TraceMe", event("Trace Buffers Dropped", 5, 9)),
            )
        ),
    )
    finished = cli(command, path, *["SELECT 1"] * (command == "sql"))
    assert finished.status == 0
    assert "events_dropped" in finished.err


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT nope FROM events", "nope"),
        ("FROM evnts", "The views are:"),
        ("SELEC 1", "syntax error"),
        ("SELECT name::INT FROM events", "Conversion"),
        (" ", "empty"),
    ],
)
@pytest.mark.parametrize("layout", ["table", "csv"])
def test_a_bad_query_gets_one_line(cli, query, cause, layout):
    status, out, err = cli("sql", TRAIN, query, "--format", layout)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert cause in err


@pytest.mark.parametrize(
    "arguments",
    [
        ["nope"],
        ["top"],
        ["top", TRAIN, "--by", "x"],
        ["convert", TRAIN],
        ["convert", TRAIN, "-o", "x", "--threads", "0"],
        ["diff", TRAIN, TRAIN, "--fail-above", "nan"],
    ],
)
def test_wrong_usage_exits_2(cli, arguments):
    assert cli(*arguments).status == 2


def test_a_query_from_standard_input_as_windows_saves_it():
    query = "\ufeff-- all of them\r\nSELECT count(*) AS n\r\nFROM events;\r\n".encode()
    finished = subprocess.run(
        [*XCOL, "sql", TRAIN, "-", "--format", "csv"], input=query, capture_output=True
    )
    events = sum(
        len(line.events)
        for plane in XSpace.FromString(TRAIN.read_bytes()).planes
        for line in plane.lines
    )
    assert (finished.stdout.split(), finished.stderr) == ([b"n", b"%d" % events], b"")


def test_a_reader_may_stop_early():
    with subprocess.Popen(
        [*XCOL, "sql", TRAIN, "FROM range(100_000_000)", "--format", "csv"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as child:
        assert child.stdout.readline().strip() == b"range"
        child.stdout.close()
        assert (child.stderr.read(), child.wait(60)) == (b"", 0)


def test_the_prompt_lists_views_survives_errors_and_keeps_history(tmp_path):
    pty = pytest.importorskip("pty")
    pytest.importorskip("readline")
    keyboard, console = pty.openpty()
    environment = os.environ | {"XCOL_CACHE_DIR": str(tmp_path), "TERM": "dumb"}
    with subprocess.Popen(
        [*XCOL, "sql", TRAIN], stdin=console, stdout=console, stderr=console, env=environment
    ) as child:
        os.close(console)
        screen = b""
        for typed in (
            ".views",
            ".columns steps",
            "SELECT nope;",
            "SELECT 6 *",
            "7 + 1000 AS answer;",
            ".quit",
        ):
            seen = len(screen)
            while not screen[seen:].endswith((b"xcol> ", b"...> ")):
                screen += os.read(keyboard, 1 << 16)
            os.write(keyboard, typed.encode() + b"\n")
        assert child.wait(60) == 0
    os.close(keyboard)
    for expected in (b"exposed_collective_ps", b"BIGINT", b"error: ", b"1042"):
        assert expected in screen
    assert "nope" in (tmp_path / "sql_history").read_text()


def test_help_loads_no_heavy_library():
    script = "import sys, xcol.cli.main; print({'duckdb', 'pyarrow', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_a_half_read_result_does_not_block_the_next():
    dataset = xcol.open(TRAIN)
    reader = dataset.sql("FROM range(100000)").to_arrow_reader(10)
    reader.read_next_batch()
    assert dataset.sql("SELECT count(*) FROM steps").fetchall() == [(20,)]
    assert reader.read_all().num_rows == 99990


def test_a_long_path_keeps_its_end(cli):
    assert (
        "…" + "p/" * 46 + "train:5" in cli("sql", TRAIN, "SELECT repeat('p/', 99) || 'train:5'").out
    )


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("layout", ["table", "csv"])
def test_ctrl_c_during_a_query_gets_one_line(save, layout):
    path = save("a.xplane.pb", space(host(), warnings=["3 events dropped"]))
    query = "SELECT count(*) FROM range(1e13::BIGINT) WHERE hash(range) = 1"
    command = [*XCOL, "sql", path, query, "--format", layout]
    # A shell's background job ignores SIGINT, and so would its children.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as child:
        try:
            assert "events_dropped" in child.stderr.readline()  # the last word before the query
            time.sleep(0.5)
            child.send_signal(signal.SIGINT)
            assert child.wait(20) == 130
        finally:
            child.kill()
        assert child.stderr.read().startswith("error: interrupted")


def test_wide_characters_line_up_and_are_cut_to_the_terminal(cli, monkeypatch):
    monkeypatch.setattr(terminal, "appearance", lambda: (20, False))
    query = "FROM (VALUES ('日本', 1), (repeat('語', 30), 22)) AS t(name, n)"
    monkeypatch.setattr(terminal, "MAX_TEXT_WIDTH", 15)
    assert cli("sql", TRAIN, query).out.splitlines() == [
        "name" + " " * 11 + "   n",
        "─" * 19,
        "日本" + " " * 11 + "   1",
        "語" * 7 + "…" + "  22",
    ]


@pytest.mark.parametrize(
    ("settings", "is_styled"),
    [
        ({"TERM": "xterm"}, True),
        ({"TERM": "xterm", "NO_COLOR": "1"}, False),
        ({"TERM": "dumb"}, False),
    ],
)
def test_styles_go_only_to_a_terminal_that_wants_them(cli, monkeypatch, settings, is_styled):
    monkeypatch.delenv("NO_COLOR", raising=False)
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    assert "\x1b" not in cli("top", TRAIN).out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert ("\x1b[1m" in cli("top", TRAIN).out) == is_styled
