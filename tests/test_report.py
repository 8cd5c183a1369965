import json
import re
import shutil
from html import unescape
from typing import NamedTuple

import pytest

import xcol
from tests.builders import (
    captured,
    cpu_op,
    event,
    gpu,
    host,
    kernel,
    line,
    space,
    step,
    stream,
    thread,
    tpu,
    tpu_op,
    xla_modules,
    xla_ops,
)
from tests.conftest import TRAIN, records
from xcol.display.values import printable

pytestmark = pytest.mark.filterwarnings("ignore::xcol.XcolWarning")

US = 10**6
EPOCH_NS = 1_700_000_000 * 10**9
BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
HOSTILE = [
    "</script><b>bold",
    "<a href='#x'>link</a>",
    "<img src=x onerror=alert(1)>",
    "%{x} $x^2$ {{ 7*7 }}",
    "nul\0 esc\x1b[31m",
    "&lt;<br><!--",
    "'; DROP",
]


class Finding(NamedTuple):
    figure: str
    text: str
    sql: str


class Chapter:
    """One run's part of a page."""

    def __init__(self, html):
        self.html = html
        cards = re.findall(
            r'"topic">([^<]*)</h2>\s*<p[^>]*>(.*?)</p>\s*<p[^>]*>(.*?)</p>.*?<code>(.*?)</code>',
            html,
            re.DOTALL,
        )
        self.findings = {topic: Finding(*map(unescape, rest)) for topic, *rest in cards}
        panels = re.findall(r'class="panel[^>]*>\s*<h2>(.*?)</h2>(.*?)</section>', html, re.DOTALL)
        self.sections = dict(panels)
        self.plots = {
            title: json.loads(found[1])["data"]
            for title, body in panels
            if (found := re.search(r'json">(.*?)</script>', body))
        }

    def series(self, title, name):
        return [trace for trace in self.plots[title] if trace.get("name") == name]


def chapters(path):
    page = path.read_text(encoding="utf-8")
    return [Chapter(html) for html in re.findall(r"<article(.*?)</article>", page, re.DOTALL)]


@pytest.fixture
def report(tmp_path):
    def write(source, **options):
        with xcol.open(source) as dataset:
            dataset.report(tmp_path / "report.html", **options)
        (chapter,) = chapters(tmp_path / "report.html")
        return chapter

    return write


def allocation(at, in_use, allocator="0", **stats):
    sizes = {"bytes_allocated": in_use, "bytes_available": 4096 - in_use, "allocation_bytes": 64}
    return event("MemoryAllocation", at, allocator_name=allocator, addr=at, **sizes, **stats)


def training(steps=6, matmul=40, cores=1):
    """Steps 100 µs apart: a matmul, an add of 10, a wait of 10 and an all-reduce of 20."""
    ops, runs = [], []
    for start in range(0, 100 * steps, 100):
        at = [US * (start + offset) for offset in (0, *(matmul + n for n in (0, 10, 20, 40)))]
        work = {"flops": 8 * 10**6, "bytes_accessed": 10**5, "source": "model.py:7"}
        runs.append(event("jit_f(7)", at[0], at[4]))
        ops += [
            tpu_op("matmul", *at[0:2], "convolution", tf_op="jit(f)/net/dense/dot:", **work),
            tpu_op("add", *at[1:3], tf_op="jit(f)/net/add:"),
            tpu_op("copy-done", *at[2:4], "copy-done"),
            tpu_op("all-reduce", *at[3:5], "all-reduce"),
        ]
    peaks = {"peak_teraflops_per_second": 1.0, "peak_hbm_bw_gigabytes_per_second": 100.0}
    return space(
        *(tpu(xla_modules(*runs), xla_ops(*ops), number=core, **peaks) for core in range(cores)),
        host(thread(allocation(US, 1024), allocation(2 * US, 3072), allocation(3 * US, 2048))),
    )


def hostile():
    ops = [
        tpu_op(name, 10 * place, 10 * place + 10, name, tf_op=f"{name}/op:", **facts)
        for place, name in enumerate(HOSTILE)
        for facts in [{"source": name, "flops": 100, "bytes_accessed": 10}]
    ]
    blocks = [allocation(at, 64, name, tf_op=name) for at, name in enumerate(HOSTILE)]
    cores = tpu(xla_modules(event("jit_f(7)", 0, 70)), xla_ops(*ops))
    odd_core = tpu(xla_ops(*ops[:1]), number="<b>1")
    return space(cores, odd_core, host(thread(*blocks)), errors=[HOSTILE[0]])


def test_findings_state_the_figures_and_their_sql_shows_them(report):
    trace = training()
    found = report(trace).findings
    span = 5 * 100 + 80
    expected = {
        "Step time": ("100 µs", "period_ps", 100 * US),
        "Idle share": ("17.2%", "share", 5 * 20 / span),
        "Waiting": ("10.3%", "share", 6 * 10 / span),
        "Exposed communication": ("20.7%", "share", 6 * 20 / span),
        "Costliest scope": ("net/dense", "share", 0.5),
        "Costliest op": ("matmul", "time_ps", 6 * 40 * US),
        "Peak memory": ("3.00 KiB", "peak_bytes", 3072),
    }
    assert found.keys() == {"Capture", *expected}
    with xcol.open(trace) as dataset:
        for topic, (figure, column, value) in expected.items():
            assert found[topic].figure == figure
            assert records(dataset.sql(found[topic].sql))[0][column] == pytest.approx(value)


def test_findings_come_first_and_a_loss_leads_them(report):
    chapter = report(space(gpu(stream(kernel("gemm", 0, 10))), warnings=["9 GPU events dropped"]))
    topic, finding = next(iter(chapter.findings.items()))
    assert (topic, finding.figure) == ("Capture problem", "events_dropped")
    assert "too low" in finding.text
    assert chapter.html.index('class="finding ') < chapter.html.index('class="plot"')


@pytest.mark.parametrize(
    "options", [[], ["--steps", "1:3"], ["--device", "TPU:1"], ["--host", "it's", "--steps", "2:"]]
)
def test_every_query_runs_under_xcol_sql_on_public_views(cli, save, tmp_path, options):
    source = save("run/it's.xplane.pb", training(cores=2))
    base = save("base/it's.xplane.pb", training(matmul=20, cores=2))
    assert cli("report", source, "-o", tmp_path / "r.html", "--base", base, *options).status == 0
    (chapter,) = chapters(tmp_path / "r.html")
    assert len(chapter.findings) >= 8
    for topic, finding in chapter.findings.items():
        assert not re.search(r"\b_\w", finding.sql)
        rows = cli("sql", source, finding.sql, "--format", "json").json
        assert bool(rows) == (topic != "Capture")


def test_filters_narrow_findings_plots_and_sql(report):
    trace = training(cores=2)
    chapter = report(trace, steps="1:3", device="TPU:1")
    assert "only steps 1:3" in chapter.html
    assert chapter.series("Step times", "duration")[0]["x"] == [1, 2]
    assert chapter.series("Time on each device", "busy")[0]["x"] == pytest.approx([160 / 180])
    assert chapter.series("Top ops", "convolution")[0]["x"] == [2 * 40 * US]
    assert "TPU:0" not in chapter.html
    assert "No allocator" in chapter.sections["Memory"]
    with xcol.open(trace) as dataset:
        assert records(dataset.sql(chapter.findings["Costliest op"].sql))[0]["time_ps"] == 80 * US


def test_plots_hold_the_figures(report):
    chapter = report(training())
    assert chapter.series("Step times", "duration")[0]["y"] == [80] * 6
    assert chapter.series("Step times", "to the next start")[0]["y"] == [100] * 5
    assert chapter.series("Memory", "allocator 0")[0]["y"] == [1, 3, 2]
    (dot,) = chapter.series("Roofline", "bound by compute")
    assert (dot["x"], dot["y"]) == ([80], [pytest.approx(8e6 / 40e-6)])
    assert chapter.plots["Roofline"][-1]["x"][1] == pytest.approx(1e12 / 100e9)
    (tree,) = chapter.plots["Scopes"]
    names = dict(zip(tree["ids"], tree["labels"], strict=True))
    boxes = zip(tree["labels"], map(names.get, tree["parents"]), tree["values"], strict=True)
    assert set(boxes) == {
        ("all ops", None, 0),
        ("net", "all ops", 60 * US),
        ("dense", "net", 240 * US),
        ("(no scope)", "all ops", 180 * US),
    }


def test_timeline_counts_overlapping_ops_once(report):
    """2,400 µs in 240 slices of 10."""
    first = stream(kernel("a", 0, 25 * US), kernel("z", 2399 * US, 2400 * US))
    second = stream(kernel("b", 5 * US, 22 * US), kernel("ncclAllReduce", 28 * US, 44 * US))
    chapter = report(space(gpu(first, second)))
    (busy,) = chapter.series("Activity timeline", "working")
    (collective,) = chapter.series("Activity timeline", "in a collective")
    assert busy["y"][:240] == pytest.approx([1, 1, 0.7, 1, 0.4, *[0] * 234, 0.1])
    assert collective["y"][:6] == pytest.approx([0, 0, 0.2, 1, 0.4, 0])


def test_hosts_line_up_on_the_wall_clock(report, save, tmp_path):
    work = gpu(stream(kernel("gemm", 0, 120 * US)))
    save("run/a.xplane.pb", space(work, captured(EPOCH_NS)))
    save("run/b.xplane.pb", space(work, captured(EPOCH_NS + 120_000)))
    early, late = report(tmp_path / "run").series("Activity timeline", "working")
    assert early["y"][:240] == late["y"][:240][::-1] == [1] * 120 + [0] * 120


def test_straggler_is_named(report, save, tmp_path):
    for name, late in ("early", 0), ("late", 50):
        marks = [step(n, 100 * n * US, (100 * n + 90) * US) for n in range(5)]
        arrivals = [10, 10, 10 + late, 10, 10]
        waits = [
            cpu_op("all-reduce", (100 * n + arrival) * US, (100 * n + 80) * US)
            for n, arrival in enumerate(arrivals)
        ]
        save(f"run/{name}.xplane.pb", space(host(thread(*marks), line("worker", *waits))))
    finding = report(tmp_path / "run").findings["Straggler"]
    assert finding.figure == "late"
    assert "wait 50.0 µs for late, in step 2" in finding.text
    with xcol.open(tmp_path / "run") as dataset:
        rows = [row for row in dataset.sql(finding.sql).fetchall() if row[0] == 2]
    assert rows == [(2, "late", 20 * US), (2, "early", 70 * US)]


def test_runs_are_never_added_together(cli, save, tmp_path):
    save("logs/plugins/profile/a/h.xplane.pb", training(matmul=30))
    save("logs/plugins/profile/b/h.xplane.pb", training(matmul=50))
    for options, matmuls in ([], [30, 50]), (["--run", "b"], [50]):
        assert cli("report", tmp_path / "logs", "-o", tmp_path / "r.html", *options).status == 0
        times = [
            run.series("Top ops", "convolution")[0]["x"] for run in chapters(tmp_path / "r.html")
        ]
        assert times == [[6 * matmul * US] for matmul in matmuls]


def test_runs_past_the_cap_are_counted(cli, save, tmp_path, monkeypatch):
    monkeypatch.setattr("xcol.report.page.MAX_RUNS", 1)
    for run in "ab":
        save(f"logs/plugins/profile/{run}/h.xplane.pb", training())
    assert cli("report", tmp_path / "logs", "-o", tmp_path / "r.html").status == 0
    assert len(chapters(tmp_path / "r.html")) == 1
    assert "first 1 of 2 runs" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_base_shows_what_changed(report):
    with xcol.open(training(matmul=30)) as base:
        chapter = report(training(matmul=50), base=base)
        assert chapter.series("What changed", "slower")[0]["x"] == [20 * US]
        assert (
            "matmul  in net/dense at model.py:7: +20.0 µs"
            in chapter.findings["Change in step time"].text
        )
        assert "No op changed" in report(training(matmul=30), base=base).sections["What changed"]
        short = report(training(steps=2), base=base).findings["Change in step time"]
        assert short.figure == "No verdict" and "too few steps" in short.text


def test_base_of_several_runs_goes_by_name(cli, save, tmp_path):
    for run, matmul in ("a", 20), ("b", 30):
        save(f"old/plugins/profile/{run}/h.xplane.pb", training(matmul=matmul))
    options = "-o", tmp_path / "r.html", "--base", tmp_path / "old"
    failed = cli("report", save("c/h.xplane.pb", training()), *options)
    assert failed.status == 1 and "Give a base of one run" in failed.err
    assert not (tmp_path / "r.html").exists()
    save("new/plugins/profile/b/h.xplane.pb", training())
    assert cli("report", tmp_path / "new", *options).status == 0
    assert chapters(tmp_path / "r.html")[0].series("What changed", "slower")[0]["x"] == [10 * US]


def test_a_section_with_no_data_says_why(report):
    chapter = report(space(host(thread(event("sleep", 0, 10))), gpu()))
    reasons = {
        "Step times": "no step markers",
        "Time on each device": "No device ran an op",
        "Activity timeline": "No device ran an op",
        "Top ops": "no op to rank",
        "Scopes": "No op names a scope",
        "Memory": "No allocator reported",
        "Roofline": "records no FLOPs",
    }
    assert not chapter.plots
    assert all(reason in chapter.sections[title] for title, reason in reasons.items())
    assert [finding.figure for finding in chapter.findings.values()] == ["no_device_data"]
    assert "Asked for and used" not in chapter.sections


@pytest.mark.parametrize("start, end", [(5, 5), (-9, -2), (2**62, 2**62 + 1), (0, 2**62)])
def test_odd_times_make_a_page(report, start, end):
    ops = xla_ops(tpu_op("add", start, end, tf_op="a/b:", flops=1, bytes_accessed=1))
    core = tpu(xla_modules(event("jit_f(7)", start, end)), ops)
    chapter = report(space(core, host(thread(allocation(start, 0)))))
    assert "Step times" in chapter.plots
    assert ("Top ops" in chapter.plots) == (end > start)


def test_asked_for_stands_beside_used(tmp_path, save):
    job = {"taskGroups": [{"taskSpec": {"computeResource": {"cpuMilli": 61000}}}]}
    with xcol.convert(training(), tmp_path / "dataset") as dataset:
        dataset.attach(save("job.json", json.dumps(job).encode()))
        dataset.report(tmp_path / "r.html")
    section = chapters(tmp_path / "r.html")[0].sections["Asked for and used"]
    assert "job.json" in section and ">61" in section


def crowd(count):
    """`count` steps, ops, scopes and allocations, on many devices and allocators."""
    times = [(10 * US * n, 10 * US * n + US + 997 * n) for n in range(count)]
    ops = [
        tpu_op(f"op{n}", *span, tf_op=f"s{n}/op:", flops=n + 1, bytes_accessed=7)
        for n, span in enumerate(times)
    ]
    others = [tpu(xla_ops(ops[0]), number=core) for core in range(1, count // 10)]
    blocks = [allocation(span[0], n % 999, str(n % 9)) for n, span in enumerate(times * 3)]
    runs = xla_modules(*(event("jit_f(7)", *span) for span in times))
    return space(tpu(runs, xla_ops(*ops)), *others, host(thread(*blocks)))


def test_size_is_bounded_and_cuts_are_told(report):
    small, large = report(crowd(2400)), report(crowd(7200))
    assert len(large.html) < 1.1 * len(small.html) < 400_000
    for title in small.plots:
        assert "Cut to" in large.sections[title]
    assert max(large.series("Step times", "duration")[0]["y"]) == (US + 997 * 7199) / US


def test_time_spread_over_many_ops_is_shown_by_category(report):
    ops = [tpu_op(f"op{n}", 10 * n, 10 * n + 5, "copy" if n % 4 else "sort") for n in range(40)]
    assert report(space(tpu(xla_ops(*ops)))).plots["Op categories"][0]["x"] == [30 * 5, 10 * 5]
    assert "Op categories" not in report(training()).sections


@pytest.mark.parametrize(
    "output, cause",
    [
        ("t.html", "one of the source traces"),
        ("other.xplane.pb", "End it in .html"),
        ("d.html", "folder"),
    ],
)
def test_a_trace_is_never_overwritten(cli, save, tmp_path, output, cause):
    files = [save(name, training()) for name in ("t.html", "other.xplane.pb", "d.html/x")]
    finished = cli("report", files[0], "-o", tmp_path / output)
    assert finished.status == 1 and cause in finished.err and finished.err.count("\n") == 1
    assert all(file.read_bytes() == training() for file in files)


def test_a_failed_write_keeps_the_old_page(cli, save, monkeypatch):
    old = save("out/r.html", b"old")

    def fail(*arguments, **content):
        return "half a page \ud800"

    with monkeypatch.context() as patch:
        patch.setattr("xcol.report.page._render", fail)
        assert cli("report", TRAIN, "-o", old).status == 1
    assert [file.read_bytes() for file in old.parent.iterdir()] == [b"old"]
    assert cli("report", TRAIN, "-o", old).status == 0
    assert old.read_bytes().startswith(b"<!doctype html>")


def test_output_may_be_a_url():
    fsspec = pytest.importorskip("fsspec")
    with xcol.open(training()) as dataset:
        dataset.report("memory://reports/r.html")
    assert fsspec.filesystem("memory").cat("/reports/r.html").endswith(b"</html>")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens the test's report. At the end, there must have been no complaint and no request."""
    page = browser.new_page()
    url = (tmp_path / "report.html").as_uri()
    faults = []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: request.url != url and faults.append(request.url))

    def load(width=1200):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(url)
        page.wait_for_selector("body.drawn")
        return page

    yield load
    page.close()
    assert not faults


def drawn_plots(page):
    marks = ".bars .point path, .scatterlayer .point, .js-line, .js-fill, .slice path"
    return page.eval_on_selector_all(
        ".plot",
        """(plots, marks) => plots
            .filter((plot) => [...plot.querySelectorAll(marks)].some((it) => it.getBBox().width))
            .map((plot) => plot.ariaLabel)""",
        marks,
    )


@pytest.mark.parametrize("width", [1200, 380])
def test_browser_draws_every_plot(report, visit, width):
    with xcol.open(training(matmul=20)) as base:
        chapter = report(training(cores=2), base=base)
    page = visit(width)
    assert len(chapter.plots) == 8
    assert drawn_plots(page) == list(chapter.plots)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    policy = page.get_attribute("meta[http-equiv=Content-Security-Policy]", "content")
    assert policy.startswith("default-src 'none';") and "unsafe-eval" not in policy
    assert not page.query_selector("a[href]:not([href^='#'])")


def test_browser_shows_hostile_names_as_text(tmp_path, visit):
    run = "".join(HOSTILE).replace("\0", "")
    with xcol.convert(hostile(), tmp_path / "dataset", run_name=run) as dataset:
        dataset.report(tmp_path / "report.html")
        page = visit()
        assert page.inner_text("h1") == printable(run)
        assert page.title().startswith(printable(run))
        sql = page.text_content(".finding.bad code")
        assert records(dataset.sql(sql))[0]["message"] == HOSTILE[0]
    assert not page.query_selector("main b, main img, svg a, svg tspan[style*=bold]")
    for plot in "Top ops", "Memory":
        drawn = page.text_content(f".plot[aria-label='{plot}']")
        assert [name for name in HOSTILE if printable(name) not in drawn] == []
    assert "<a href='#x'>link<" in page.text_content(".plot[aria-label=Scopes]")
    assert "TPU:<b>1" in page.text_content(".plot[aria-label='Activity timeline']")
    for bar in page.query_selector_all(".plot[aria-label='Top ops'] .bars .point"):
        bar.hover(force=True)
        tip = page.wait_for_selector(".plot[aria-label='Top ops'] .hovertext").text_content()
        assert any(f"source: {printable(name)}" in tip for name in HOSTILE)
        assert not page.query_selector("svg a")


@pytest.mark.parametrize(
    "sample, topic, figure, plots",
    [
        ("tpu-v6e", "Idle share", "13.5%", 6),
        ("nvidia-v100", "Step time", "21.3 ms", 7),
        ("nvidia-windows", "Peak memory", "250 MiB", 6),
        ("jax-cpu-slow", "Costliest scope", "layer2", 5),
    ],
)
def test_browser_draws_the_samples(samples, report, visit, sample, topic, figure, plots):
    assert report(samples / "traces" / sample).findings[topic].figure == figure
    assert len(drawn_plots(visit())) == plots
