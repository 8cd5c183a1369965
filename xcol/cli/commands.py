"""One function a command: it makes the library's call, and prints the result."""

import sys
import time
from argparse import Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from xcol.cli.interrupts import interruptible_queries
from xcol.cli.progress import progress_bar
from xcol.display.values import counted, duration, percent, printable, size
from xcol.errors import XcolError, warn
from xcol.sources.location import locate

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

    from xcol.dataset import Dataset

LIMIT_PASSED = 3


def convert(arguments: Namespace) -> None:
    from xcol.store.convert import convert_traces

    began = time.perf_counter()
    options = _picked(arguments, "run_name", "overwrite", "salvage", "threads", "scheduler")
    with progress_bar() as start:
        outcome = convert_traces(
            arguments.sources, arguments.output, start_progress=start, **options
        )
    elapsed = duration((time.perf_counter() - began) * 1e12)
    for line in outcome.remarks:
        warn(line)
    if outcome.converted:
        manifests = [trace.manifest for trace in outcome.converted]
        events, read, written = (
            sum(manifest[name] for manifest in manifests)
            for name in ("event_count", "size_bytes", "parquet_bytes")
        )
        print(
            f"Converted {counted(len(manifests), 'trace')} into "
            f"{_shown(arguments.output)}: {counted(events, 'event')}, "
            f"{size(read)} to {size(written)}, in {elapsed}."
        )
    if outcome.skipped:
        print(f"Skipped {counted(len(outcome.skipped), 'trace')} that the dataset already has.")
    if outcome.problems:
        raise XcolError("\n".join(outcome.problems))


def sql(arguments: Namespace) -> None:
    dataset = _open(arguments.source)
    catalog = dataset.catalog(**_filters(arguments))
    dataset.warn_of_losses(catalog)

    def run(query: str) -> None:
        with interruptible_queries():
            if (result := catalog.sql(query)) is not None:
                _print(result, arguments)

    if arguments.query is None and sys.stdin.isatty():
        from xcol.cli.prompt import prompt

        prompt(catalog, run)
        return
    query = (
        sys.stdin.buffer.read().decode("utf-8-sig")
        if arguments.query in (None, "-")
        else arguments.query
    )
    if not query.strip():
        raise XcolError("the query is empty. Give SQL, such as: SELECT count(*) FROM events")
    run(query)


def info(arguments: Namespace) -> int:
    from xcol.attach.tables import attachment_versions

    def answer(dataset: "Dataset") -> None:
        filters = _filters(arguments)
        _print(dataset.info(**filters), arguments)
        if arguments.format == "table" and attachment_versions(dataset.folders):
            asked = dataset.catalog(**filters).sql(
                "FROM asked_and_used ORDER BY run, file, resource"
            )
            _print(asked, arguments, "asked")

    return _replayed(answer, arguments, _open(arguments.source))


def top(arguments: Namespace) -> int:
    from xcol.api import open_for_top

    options = _picked(arguments, "by", "depth") | _filters(arguments)
    with progress_bar() as start:
        source = open_for_top(arguments.source, arguments.by, _filters(arguments), start)
    return _replayed(lambda dataset: _print(dataset.top(**options), arguments), arguments, source)


def _answer(arguments: Namespace) -> int:
    def answer(dataset: "Dataset") -> None:
        _print(getattr(dataset, arguments.command)(**_filters(arguments)), arguments)

    return _replayed(answer, arguments, _open(arguments.source))


steps = devices = memory = roofline = _answer


def diff(arguments: Namespace) -> int:
    def answer(base: "Dataset", new: "Dataset") -> int:
        runs = _picked(arguments, "base_run", "new_run")
        comparison = base.compare(new, **runs, **_filters(arguments))
        if arguments.summary or arguments.format == "table":
            _print(comparison.summary(), arguments, "diff_summary")
        if not arguments.summary:
            _print(comparison.ops(arguments.by, arguments.depth), arguments)
        if arguments.fail_above is None:
            return 0
        verdict = comparison.verdict()
        fails = verdict.fails_above(arguments.fail_above)
        print(
            f"{'fail' if fails else 'pass'}: the step time changed by "
            f"{percent(verdict.rise, signed=True)}; the limit is {arguments.fail_above:g}% "
            f"beyond a spread of {percent(verdict.spread)}.",
            file=sys.stderr,
        )
        return LIMIT_PASSED if fails else 0

    return _replayed(answer, arguments, _open(arguments.source), _open(arguments.new))


def report(arguments: Namespace) -> None:
    base = arguments.base and _open(arguments.base)
    dataset = _open(arguments.source)
    with interruptible_queries():
        dataset.report(arguments.output, base=base, **_filters(arguments))
    print(f"Wrote {_shown(arguments.output)}.")


def export(arguments: Namespace) -> None:
    options = _picked(arguments, "time", "plane", "where") | _filters(arguments)
    dataset = _open(arguments.source)
    with interruptible_queries():
        events = dataset.export(arguments.output, **options)
    print(f"Wrote {counted(events, 'event')} to {_shown(arguments.output)}.")


def attach(arguments: Namespace) -> None:
    attached = _open(arguments.source).attach(arguments.files, **_picked(arguments, "run", "kind"))
    _print(attached, arguments, "sql")


def cache(arguments: Namespace) -> None:
    from xcol.store.cache import Cache, size_cap

    store = Cache()
    if arguments.action == "clear":
        kept = store.trim(0)
        print(
            f"Cleared {_shown(store.root)}" + (f", but for {size(kept)} in use." if kept else ".")
        )
    else:
        print(
            f"{_shown(store.root)} holds {size(sum(store.sizes().values()))} "
            f"of at most {size(size_cap())}."
        )


def _open(source: str) -> "Dataset":
    from xcol.api import open_dataset

    with progress_bar() as start:
        return open_dataset(source, start_progress=start)


def _replayed(answer: Callable[..., int | None], arguments: Namespace, *datasets: "Dataset") -> int:
    from xcol.cli.replay import replayed

    def work_out() -> int | None:
        with interruptible_queries():
            return answer(*datasets)

    fingerprints = [dataset.fingerprint() for dataset in datasets]
    return replayed(work_out, fingerprints, ascii(arguments))


def _shown(path: object) -> str:
    return printable(str(locate(str(path))))


def _picked(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names if name in arguments}


def _filters(arguments: Namespace) -> dict[str, Any]:
    return _picked(arguments, "run", "host", "device", "steps")


def _print(result: "DuckDBPyRelation", arguments: Namespace, layout: str | None = None) -> None:
    from xcol.views.database import query_errors

    with query_errors():
        if arguments.format == "table":
            from xcol.cli import layouts

            getattr(layouts, layout or arguments.command)(result, arguments.limit)
        else:
            from xcol.display import streams

            getattr(streams, f"write_{arguments.format}")(result, sys.stdout)
