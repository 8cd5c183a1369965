"""Options and fixtures of the suite. It ends by printing the table of results."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from benchmarks.inputs import Inputs
from benchmarks.peers import Peers
from benchmarks.table import Table
from benchmarks.workspace import Workspace

TABLE = pytest.StashKey[Table]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("xcol benchmarks").addoption
    plan = {"dest": "plan", "action": "store_const", "default": "default"}
    add("--smoke", const="smoke", help="tiny inputs, one round and no peers: for CI", **plan)
    add("--full", const="full", help="every job on every platform at every size", **plan)
    add("--rounds", type=int, default=2, help="rounds of each job on inputs below 1 GB")


def pytest_configure(config: pytest.Config) -> None:
    config.stash[TABLE] = Table()
    config.option.benchmark_quiet = True  # our table replaces pytest-benchmark's
    if config.option.plan == "smoke":
        config.option.rounds = 1


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> Iterator[None]:
    yield
    table = terminalreporter.config.stash[TABLE]
    if table.rows:
        terminalreporter.write_line(f"\n{table.markdown()}\n")


@pytest.fixture(scope="session")
def table(pytestconfig: pytest.Config) -> Table:
    return pytestconfig.stash[TABLE]


@pytest.fixture(scope="session")
def inputs(pytestconfig: pytest.Config) -> Inputs:
    return Inputs(smoke=pytestconfig.option.plan == "smoke")


@pytest.fixture(scope="session")
def workspace(inputs: Inputs) -> Iterator[Workspace]:
    # Beside the inputs, as hard links do not cross file systems.
    with tempfile.TemporaryDirectory(prefix=".scratch-", dir=inputs.folder) as scratch:
        yield Workspace(inputs, Path(scratch))


@pytest.fixture(scope="session")
def peers(pytestconfig: pytest.Config, inputs: Inputs, workspace: Workspace) -> Peers:
    return Peers(inputs.peers_python, workspace.scratch, pytestconfig.option.rounds)
