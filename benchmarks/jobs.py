"""What xcol is timed on: the jobs, and the inputs that each one gets."""

import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks import peers
from benchmarks.inputs import PLATFORMS, SIZES, UNTUNED
from benchmarks.peers import Peer

XCOL = Path(sys.executable).with_name("xcol")


@dataclass(frozen=True)
class Job:
    """`{raw}` is the input, `{dataset}` its conversion, `{other}` the conversion of a copy."""

    name: str
    cli: str | None
    python: str | None
    peers: tuple[Peer, ...] = ()  # do the same job; the fastest gives the ratio
    beside: tuple[Peer, ...] = ()  # do less, and give a scale
    cached: bool = True  # may use the cache, so it has a first and a repeat time

    def command(self, interface: str, paths: dict[str, Path]) -> list[str | Path]:
        if interface == "cli":
            return [XCOL, *(word.format_map(paths) for word in shlex.split(self.cli))]
        code = self.python.format_map({key: repr(str(path)) for key, path in paths.items()})
        return [sys.executable, "-c", f"import xcol\n{code}"]


def _answer(name: str, cli: str, call: str, *peers: Peer) -> Job:
    command, _, options = cli.partition(" ")
    return Job(name, f"{command} {{dataset}} {options}", f"xcol.open({{dataset}}).{call}", peers)


def _export(name: str, file: str, steps: str | None = None) -> Job:
    options = f"--steps {steps}" if steps else ""
    return _answer(name, f"export -o {file} {options}", f"export({file!r}, steps={steps!r})")


QUERY = "SELECT name, count(*), sum(duration_ps) FROM events GROUP BY name ORDER BY 3 DESC LIMIT 20"
BY_EVENT = ("top --by event", "top(by='event').fetchall()", peers.AGGREGATE)

HELP = Job("help", "--help", None, (peers.BARE_PYTHON,), cached=False)
CONVERT = Job(
    "convert",
    "convert {raw} -o out.xcol",
    "xcol.convert({raw}, 'out.xcol')",
    (peers.CONVERTER,),
    (peers.PROTOBUF,),
    cached=False,
)
CONVERT_GZIP = Job("convert", CONVERT.cli, CONVERT.python, beside=(peers.GUNZIP,), cached=False)
READ_BATCHES = Job(
    "read_batches",
    None,
    "for _ in xcol.read_batches({raw}, columns=['name', 'start_ps', 'duration_ps']): pass",
    (peers.PROFILE_DATA,),
    (peers.PROTOBUF,),
    cached=False,
)
TOP_RAW = Job(
    "top_raw",
    "top {raw} --by event",
    "xcol.top({raw}, by='event').fetchall()",
    (peers.AGGREGATE,),
    cached=False,
)
TOP_EVENT = _answer("top_event", *BY_EVENT)
TOP = _answer("top", "top --by op", "top(by='op').fetchall()", peers.AGGREGATE)
SQL = _answer("sql", f"sql '{QUERY}'", f"sql({QUERY!r}).fetchall()", peers.AGGREGATE)
EXPORT_ALL = _export("export_all", "out.xplane.pb")
EVERY_JOB = (
    CONVERT,
    READ_BATCHES,
    TOP_RAW,
    TOP,
    _answer("steps", "steps", "steps().fetchall()", peers.OVERVIEW),
    _answer("devices", "devices", "devices().fetchall()", peers.OVERVIEW),
    _answer("memory", "memory", "memory().fetchall()", peers.MEMORY),
    _answer("roofline", "roofline", "roofline().fetchall()", peers.ROOFLINE),
    _answer("info", "info", "info().fetchall()", peers.OVERVIEW),
    SQL,
    _answer("diff", "diff {other}", "diff(xcol.open({other})).fetchall()"),
    _answer("report", "report -o out.html", "report('out.html')", peers.OVERVIEW),
    _export("export_10", "out.json", "0:10"),
)
MORE_EXPORTS = (_export("export_100", "out.json", "0:100"), EXPORT_ALL)

GRID = [f"{platform}-{size}" for size in SIZES for platform in PLATFORMS]
AWKWARD = [f"untuned-{name}" for name in UNTUNED]
MANY = ["scale-hundred", "scale-thousand", "scale-single"]

# Each row of a plan: some inputs, the jobs to run on them, and whether to time Python calls too.
Plan = list[tuple[list[str], tuple[Job, ...], bool]]
SCALE: Plan = [
    (["scale-hosts"], (CONVERT, TOP), False),
    (MANY, (CONVERT, TOP_EVENT, SQL), False),
    (["scale-gzip"], (CONVERT_GZIP,), False),
]
PLANS: dict[str, Plan] = {
    "smoke": [
        ([""], (HELP,), False),
        (["tpu-large"], EVERY_JOB + MORE_EXPORTS, True),
        (["cpu-large", "gpu-large"], (CONVERT, TOP), False),
        (AWKWARD, (TOP_RAW,), False),
        (["scale-hosts", *MANY], (CONVERT,), False),
        SCALE[-1],
    ],
    "default": [
        ([""], (HELP,), False),
        (["tpu-small"], EVERY_JOB, True),
        (["tpu-usual"], EVERY_JOB + MORE_EXPORTS, True),
        (["cpu-large", "tpu-large", "gpu-large"], EVERY_JOB, True),
        (["cpu-tenfold"], (CONVERT,), False),
        (["tpu-tenfold"], EVERY_JOB, False),
        (AWKWARD, (CONVERT, TOP_RAW, TOP), False),
        *SCALE,
    ],
    "full": [
        ([""], (HELP,), False),
        (GRID, EVERY_JOB, True),
        ([name for name in GRID if name.endswith(("usual", "large"))], MORE_EXPORTS, True),
        (AWKWARD, (CONVERT, READ_BATCHES, TOP_RAW, TOP_EVENT, TOP, SQL), True),
        *SCALE,
    ],
}


def yardstick(job: str, source: str) -> tuple[str, str] | None:
    """The job and input of the row that this row's goal is stated against."""
    if source.endswith("tenfold"):
        return job, source.replace("tenfold", "large")
    if source == "scale-thousand":
        return job, "scale-hundred" if job == "convert" else "scale-single"
    if other := {"scale-hosts": "tpu-usual", "scale-gzip": "tpu-large"}.get(source):
        return job, other
    if other := {"diff": "top", "report": "convert", "export_100": "export_10"}.get(job):
        return other, source
    return None
