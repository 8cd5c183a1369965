"""Time each job of the plan. Only a failing command fails: ratios are reported, not asserted."""

import shutil
from collections.abc import Iterator

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from benchmarks import process
from benchmarks.inputs import MB, size_of
from benchmarks.jobs import PLANS, Job, Plan
from benchmarks.peers import IMPORTS, Peers
from benchmarks.process import Run
from benchmarks.table import Table
from benchmarks.workspace import Workspace

TIMED: list[Run] = []


def process_clock() -> float:
    """Advances only while a timed process runs, so pytest-benchmark leaves out the launch."""
    return sum(run.seconds for run in TIMED)


def cases(plan: Plan) -> Iterator[tuple[Job, str, str, str]]:
    for sources, jobs, with_python in plan:
        for source in sources:
            for job in jobs:
                interfaces = ["cli"] if job.cli else []
                interfaces += ["python"] if job.python and (with_python or not job.cli) else []
                for interface in interfaces:
                    for state in ("first", "repeat") if job.cached else ("",):
                        yield job, source, interface, state


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    chosen = list(cases(PLANS[metafunc.config.option.plan]))
    ids = ["-".join(filter(None, [job.name, *rest])) for job, *rest in chosen]
    metafunc.parametrize(("job", "source", "interface", "state"), chosen, ids=ids)


@pytest.mark.benchmark(timer=process_clock)
def test_job(
    job: Job,
    source: str,
    interface: str,
    state: str,
    benchmark: BenchmarkFixture,
    pytestconfig: pytest.Config,
    workspace: Workspace,
    peers: Peers,
    table: Table,
) -> None:
    paths = workspace.paths(job, source)
    command, cache, raw = job.command(interface, paths), workspace.cache(job), paths.get("raw")
    input_bytes = size_of(raw) if raw else 0

    def run() -> Run:
        result = process.run(command, workspace.scratch, cache=cache)
        assert result.status == 0, f"{command} exited with {result.status}:\n{result.stderr}"
        cache.mkdir(parents=True, exist_ok=True)  # marks it warm, even if the job left it unused
        return result

    def prepare() -> None:
        if state != "repeat":
            shutil.rmtree(cache, ignore_errors=True)
        elif not cache.exists():
            run()

    TIMED.clear()
    rounds = pytestconfig.option.rounds if input_bytes < 1000 * MB else 1
    benchmark.pedantic(lambda: TIMED.append(run()), setup=prepare, rounds=rounds)
    best = process.best(TIMED)
    benchmark.extra_info.update(peak_bytes=best.peak_bytes, output_bytes=best.output_bytes)

    row = table.row(job.name, source)
    row.input_bytes = input_bytes
    row.runs[interface].append(best)
    row.peers = {peer.name: peers.time(peer, raw) for peer in job.peers}
    row.beside = {peer.name: peers.time(peer, raw) for peer in job.beside}
    if source.endswith("small"):
        row.beside[IMPORTS.name] = peers.time(IMPORTS, None)
