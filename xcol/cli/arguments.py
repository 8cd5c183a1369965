"""The command line's grammar. It imports nothing heavy, so `--help` is instant."""

import argparse
from collections.abc import Callable

from xcol import __version__
from xcol.answers.top import CHOICES
from xcol.attach import KINDS

SOURCE_HELP = "a dataset, a trace, a folder of traces, a glob or a URL"


def _checked(convert: Callable[[str], float], least: int) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= (value := convert(text)) < 2**31:
            raise argparse.ArgumentTypeError(f"must be {least} or more")
        return value

    return number


POSITIVE = _checked(int, 1)
PERCENT = _checked(lambda text: float(text.removesuffix("%")), 0)


def build_parser(only: str | None = None) -> argparse.ArgumentParser:
    """With the options of `only` one command, it is built in half the time."""
    parser = argparse.ArgumentParser(
        prog="xcol",
        description="Turns XPlane profiler traces into Parquet, and answers questions on them.",
        epilog="Exit status: 0 done, 1 bad input or query, 2 wrong usage, 3 over --fail-above.",
    )
    parser.add_argument("--version", action="version", version=f"xcol {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str, *groups: Callable) -> Callable[..., object]:
        is_wanted = only in (None, name)
        parser = commands.add_parser(name, help=summary, description=summary, add_help=is_wanted)
        if not is_wanted:
            return lambda *names, **settings: None
        add = parser.add_argument
        for group in groups:
            group(add)
        return add

    add = command("convert", "convert traces into a dataset, or add them to one")
    add("sources", metavar="SOURCE", nargs="+", help="a trace, a folder, a glob or a URL")
    add("-o", "--output", metavar="DATASET", required=True, help="a folder or URL")
    add("--run-name", metavar="NAME", help="make these traces one run of this name")
    add("--overwrite", action="store_true", help="replace traces whose files have changed")
    add("--salvage", action="store_true", help="keep what is whole of a truncated file")
    add("--threads", metavar="N", type=POSITIVE, help="default: all cores")
    add("--scheduler", metavar="ADDRESS", help="convert on this Dask cluster")

    add = command("sql", "run DuckDB SQL on the views", _source, _trace_filters, _output)
    add("query", metavar="QUERY", nargs="?", help="- reads standard input; none opens a prompt")

    command(
        "info", "what is in the traces, and whether to trust them", _source, _trace_filters, _output
    )
    answer = _source, _filters, _output
    command("top", "where the time goes", *answer, _grouping)
    command("steps", "step times, outliers and stragglers", *answer)
    command("devices", "busy, idle and exposed communication", *answer)
    command("memory", "peak memory, and what was alive at it", *answer)
    command("roofline", "share of peak FLOP/s and bandwidth", *answer)

    add = command("diff", "what got slower or faster", _filters, _output, _grouping)
    add("source", metavar="BASE", help=SOURCE_HELP)
    add("new", metavar="NEW", help="likewise")
    add("--base-run", metavar="NAME", help="the run of BASE, if it has several")
    add("--new-run", metavar="NAME", help="the run of NEW, if it has several")
    add("--summary", action="store_true", help="give only the headline figures")
    add("--fail-above", metavar="PERCENT", type=PERCENT, help="exit 3 if the step time rose more")

    add = command("report", "write one page of findings and plots", _source, _filters)
    add("-o", "--output", metavar="FILE.html", required=True)
    add("--base", metavar="BASE", help="also show what changed since this source")

    add = command("export", "write a slice for Perfetto or XProf", _source, _filters)
    add("-o", "--output", metavar="FILE", required=True, help="*.json, *.json.gz or *.xplane.pb")
    add("--time", metavar="A:B", help="only events that overlap this range, such as 1.5s:2s")
    add("--plane", metavar="NAME", action="append", help="only this plane (may repeat)")
    add("--where", metavar="SQL", help="only the rows of `events` for which this holds")

    add = command("attach", "store Triton, Cloud Batch or TensorFlow files in a dataset", _output)
    add("source", metavar="DATASET")
    add("files", metavar="FILE", nargs="+")
    add("--run", metavar="NAME", help="the run that they describe, if the dataset has several")
    add("--kind", choices=KINDS, help="what the files are, if that is unclear")

    add = command("cache", "show or clear the per-user cache")
    add("action", nargs="?", choices=["show", "clear"], default="show")
    return parser


def _source(add: Callable) -> None:
    add("source", metavar="SOURCE", help=SOURCE_HELP)


def _trace_filters(add: Callable) -> None:
    add("--run", metavar="NAME", action="append", help="only this run (may repeat)")
    add("--host", metavar="NAME", action="append", help="only this host (may repeat)")


def _filters(add: Callable) -> None:
    _trace_filters(add)
    add(
        "--device",
        metavar="NAME",
        action="append",
        help="only this one: TPU:0, GPU:1, CPU (may repeat)",
    )
    add("--steps", metavar="A:B", help="only steps from A up to, but not including, B")


def _output(add: Callable) -> None:
    add("--format", choices=["table", "csv", "json"], default="table", help="default: table")
    add("--limit", metavar="N", type=POSITIVE, default=30, help="rows in a table (default: 30)")


def _grouping(add: Callable) -> None:
    add("--by", choices=CHOICES, default="op", help="default: op")
    add("--depth", metavar="N", type=POSITIVE, help="roll scopes up to N levels")
