"""The other programs that xcol is timed beside."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks import process
from benchmarks.inputs import MB, size_of
from benchmarks.process import SESSION, TRACE, Run

MEMORY_CAP = 10_000 * MB
LARGEST_INPUT = 350 * MB
SLOW_SECONDS = 2  # a slower peer gets one round

# xprof-rs can exit with 0 after giving up, and a time for that would mean nothing.
NO_ANSWER = re.compile(r'"status": "(ERROR|NO_DATA)"|"peak_memory_usage_gib": -1')


@dataclass(frozen=True)
class Peer:
    name: str
    program: str  # beside the interpreter
    arguments: tuple[str, ...]
    foreign: bool = True  # needs XCOL_PEERS_PYTHON; otherwise xcol's own interpreter runs it


def _script(name: str, code: str, foreign: bool = True) -> Peer:
    return Peer(name, "", ("-c", code), foreign)


def _xprof_rs(command: str, *arguments: str) -> Peer:
    return Peer(f"xprof-rs {command}", "xprof-rs", (command, *arguments))


AGGREGATE = _xprof_rs("aggregate_xplane_events", TRACE, "--plane_regex=.*", "--event_regex=.*")
OVERVIEW = _xprof_rs("get_overview", SESSION)
MEMORY = _xprof_rs("get_memory_profile", SESSION)
ROOFLINE = _xprof_rs("get_roofline_model", SESSION)
CONVERTER = _script(
    "XProf to Parquet",
    f"""
from xprof.convert.events_db.python import pywrap_events_db_c_api as api
zstd = api.ParquetExportOptions(compression_type=api.ArrowCompressionType.ZSTD, compression_level=3)
api.xspace_to_parquet(input_path={TRACE!r}, output_path="out.parquet", options=zstd)
""",
)
PROFILE_DATA = _script(
    "JAX ProfileData",
    f"""
from jax.profiler import ProfileData
for plane in ProfileData.from_file({TRACE!r}).planes:
    for line in plane.lines:
        for event in line.events:
            event.name, event.start_ns, event.duration_ns
""",
)
PROTOBUF = _script(
    "protobuf's parse",
    f"""
from xcol.protos import message_class
message_class("xcol.xplane.XSpace").FromString(open({TRACE!r}, "rb").read())
""",
    foreign=False,
)
GUNZIP = _script(
    "decompression alone",
    f"""
import pyarrow
stream = pyarrow.input_stream({TRACE!r}, compression="gzip")
while stream.read_buffer(1 << 20):
    pass
""",
    foreign=False,
)
BARE_PYTHON = _script("bare Python", "pass", foreign=False)
IMPORTS = _script(
    "imports and one query",
    "import duckdb, pyarrow; duckdb.sql('SELECT 1').fetchall()",
    foreign=False,
)


def answered(run: Run) -> bool:
    return run.status == 0 and not NO_ANSWER.search(run.stdout)


class Peers:
    """Times each peer once on each input, however many rows show it."""

    def __init__(self, python: str | None, scratch: Path, rounds: int) -> None:
        self._python, self._scratch, self._rounds = python, scratch, rounds
        self._runs: dict[tuple[Peer, Path | None], Run] = {}

    def time(self, peer: Peer, trace: Path | None) -> Run | None:
        """The best run, or None if the peer is not installed or the input is too much for it."""
        python = self._python if peer.foreign else sys.executable
        if not python or (trace and (trace.is_dir() or size_of(trace) > LARGEST_INPUT)):
            return None
        if (peer, trace) not in self._runs:
            program = Path(python).with_name(peer.program) if peer.program else python
            command, runs = [program, *peer.arguments], []
            while len(runs) < self._rounds and not (runs and runs[0].seconds > SLOW_SECONDS):
                runs.append(process.run(command, self._scratch, trace=trace, memory_cap=MEMORY_CAP))
            self._runs[peer, trace] = process.best(runs)
        return self._runs[peer, trace]
