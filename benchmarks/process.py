"""Measure one whole process, in a scratch folder of its own."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.inputs import size_of

LAUNCH = (sys.executable, "-I", "-S", Path(__file__).with_name("launch.py"))
SESSION = "logs"  # where `run` links a trace, laid out as XProf expects
TRACE = f"{SESSION}/plugins/profile/run/host.xplane.pb"


@dataclass(frozen=True)
class Run:
    status: int
    seconds: float
    peak_bytes: int
    output_bytes: int  # of all that it wrote under the name `out*`
    stdout: str  # its beginning
    stderr: str


def run(
    command: Sequence[str | Path],
    parent: Path,
    *,
    cache: Path | None = None,
    trace: Path | None = None,
    memory_cap: int = 0,
) -> Run:
    with tempfile.TemporaryDirectory(dir=parent) as name:
        folder = Path(name)
        if trace:
            (folder / TRACE).parent.mkdir(parents=True)
            (folder / TRACE).hardlink_to(trace)
        env = os.environ | {"TMPDIR": name, "XCOL_CACHE_DIR": str(cache or folder / "cache")}
        env.pop("PYTHONDONTWRITEBYTECODE", None)  # users have compiled bytecode
        done = subprocess.run(
            [*LAUNCH, str(memory_cap), *command],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            raise RuntimeError(f"cannot start {command[0]}:\n{done.stderr}")
        status, seconds, peak = done.stdout.split()
        with (folder / "stdout").open(errors="replace") as stdout:
            beginning = stdout.read(2000)
        written = sum(map(size_of, folder.glob("out*")))
        return Run(int(status), float(seconds), int(peak), written, beginning, done.stderr)


def best(runs: Sequence[Run]) -> Run:
    """The fastest round: noise only ever adds time."""
    return min(runs, key=lambda run: run.seconds)
