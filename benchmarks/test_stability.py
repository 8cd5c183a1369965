"""How often `xcol diff --fail-above` raises a false alarm. The count is reported, not asserted."""

import pytest

from benchmarks import process
from benchmarks.inputs import Inputs
from benchmarks.jobs import XCOL
from benchmarks.table import Table
from benchmarks.workspace import Workspace

PAIRS = 10
LIMIT_PASSED = 3


def test_fresh_pairs(inputs: Inputs, workspace: Workspace, table: Table) -> None:
    if not inputs.peers_python:
        pytest.skip("capturing needs JAX: set XCOL_PEERS_PYTHON, and leave out --smoke")
    alarms = 0
    for pair in range(PAIRS):
        traces = [workspace.scratch / f"{side}{pair}.xplane.pb" for side in ("base", "new")]
        for trace in traces:
            inputs.capture(trace, "--steps=50")
        run = process.run([XCOL, "diff", *traces, "--fail-above", "10"], workspace.scratch)
        assert run.status in (0, LIMIT_PASSED), run.stderr
        alarms += run.status == LIMIT_PASSED
    row = table.row("diff --fail-above 10", "fresh captures of one program")
    row.notes.append(f"{alarms} of {PAIRS} pairs fail")
