"""The results, as one Markdown table."""

from dataclasses import dataclass, field

from benchmarks.inputs import MB
from benchmarks.jobs import yardstick
from benchmarks.peers import answered
from benchmarks.process import Run

HEADER = ("Job", "Input", "CLI", "Python", "Peak memory", "Output")
HEADER += ("Fastest peer", "Its time", "Ratio", "Notes")
LEGEND = (
    "Times are of whole processes, best round; `a / b` is first (empty cache) / repeat. "
    "Ratio is the peer's time over xcol's: above 1, xcol is faster."
)


@dataclass
class Row:
    job: str
    source: str
    input_bytes: int = 0
    runs: dict[str, list[Run]] = field(default_factory=lambda: {"cli": [], "python": []})
    peers: dict[str, Run | None] = field(default_factory=dict)
    beside: dict[str, Run | None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def main(self) -> list[Run]:
        """The first and repeat runs that ratios are taken from."""
        return self.runs["cli"] or self.runs["python"]


class Table:
    def __init__(self) -> None:
        self.rows: dict[tuple[str, str], Row] = {}

    def row(self, job: str, source: str) -> Row:
        return self.rows.setdefault((job, source), Row(job, source))

    def markdown(self) -> str:
        lines = [HEADER, ["---"] * len(HEADER), *map(self._cells, self.rows.values())]
        return "\n".join([*(f"| {' | '.join(line)} |" for line in lines), "", LEGEND])

    def _cells(self, row: Row) -> list[str]:
        runs = [*row.runs["cli"], *row.runs["python"]]
        return [
            row.job,
            f"{row.source}, {_bytes(row.input_bytes)}" if row.input_bytes else row.source,
            _times(row.runs["cli"]),
            _times(row.runs["python"]),
            _bytes(max((run.peak_bytes for run in runs), default=0)),
            _bytes(max((run.output_bytes for run in runs), default=0)),
            *_fastest_peer(row),
            "; ".join(self._notes(row)),
        ]

    def _notes(self, row: Row) -> list[str]:
        notes = list(row.notes)
        if row.job == "convert" and row.main:
            notes.append(f"{row.input_bytes / MB / row.main[0].seconds:.0f} MB/s")
        if (other := self.rows.get(yardstick(row.job, row.source))) and other.main and row.main:
            pairs = zip(row.main, other.main, strict=False)
            if len(other.main) == 1:
                pairs = [(run, other.main[0]) for run in row.main]
            factors = _factors([mine.seconds / theirs.seconds for mine, theirs in pairs])
            notes.append(f"{factors} the time of {other.job} on {other.source}")
        for name, run in (row.peers | row.beside).items():
            if run and not answered(run):
                notes.append(f"{name}: no answer, exit {run.status} after {_times([run])}")
            elif run and name in row.beside:
                notes.append(f"{name}: {_times([run])}")
            elif run and run.output_bytes:
                notes.append(
                    f"peer wrote {_bytes(run.output_bytes)} in {_bytes(run.peak_bytes)} of memory"
                )
        return notes


def _fastest_peer(row: Row) -> tuple[str, str, str]:
    timed = {name: run for name, run in row.peers.items() if run and answered(run)}
    if not timed:
        return "not measured" if None in row.peers.values() else "none", "", ""
    name, peer = min(timed.items(), key=lambda item: item[1].seconds)
    return name, _times([peer]), _factors([peer.seconds / run.seconds for run in row.main])


def _times(runs: list[Run]) -> str:
    return " / ".join(f"{run.seconds:.3g}" for run in runs) + " s" if runs else ""


def _factors(factors: list[float]) -> str:
    return " / ".join(f"{factor:.{2 if factor < 10 else 0}f}x" for factor in factors)


def _bytes(count: int) -> str:
    return f"{count / MB:,.{2 if count < 10 * MB else 0}f} MB" if count else ""
