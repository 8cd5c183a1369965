"""An open set of traces, and every question that can be asked of it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self, Unpack

from xcol.answers import selection
from xcol.answers.selection import Filters, Names
from xcol.answers.top import top_sql
from xcol.attach.tables import attached_definitions, attachment_versions
from xcol.errors import XcolError, warn
from xcol.sources.discover import as_list
from xcol.sources.location import StrPath
from xcol.store.cache import Cache
from xcol.store.folder import TABLES, DatasetFolder, StoredTrace
from xcol.store.runs import name_traces
from xcol.views import tables
from xcol.views.library import Definition, Lazy

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

    from xcol.answers.diff import Comparison
    from xcol.views.catalog import Catalog


class Dataset:
    """The traces as they were when it was opened. Answers are DuckDB relations.

    The filters `run`, `host` and `device` take a name or several, and `steps` a range.
    """

    def __init__(
        self, stored: list[StoredTrace], folders: list[DatasetFolder], cache: Cache | None = None
    ) -> None:
        self.stored = {trace.manifest["trace"]: trace for trace in stored}
        self.folders = folders  # the datasets among its sources
        self.names = name_traces([trace.manifest for trace in self.stored.values()])
        self._cache = cache
        self._catalogs: dict[tuple, Catalog] = {}

    def sql(self, query: str, params: Any = None) -> DuckDBPyRelation:
        """Runs DuckDB SQL on the views. `params` fills its `?` or `$name` places."""
        return self.catalog().sql(query, params)

    def info(self, *, run: Names = None, host: Names = None) -> DuckDBPyRelation:
        """What is in each trace, and whether its capture can be trusted."""
        return self.catalog(run=run, host=host).sql("FROM _info_answer ORDER BY run, host")

    def top(
        self, by: str = "op", *, depth: int | None = None, **filters: Unpack[Filters]
    ) -> DuckDBPyRelation:
        """Where the time goes, by op, kernel, category, scope, source, module or event."""
        ranked = {"kernel": "GPU kernel", "event": "event"}.get(by, "op")
        return self._answer(
            top_sql(by, depth),
            "self_ps DESC, name",
            f"has no {ranked} to rank",
            filters,
        )

    def steps(self, **filters: Unpack[Filters]) -> DuckDBPyRelation:
        """Step times, with outliers and stragglers."""
        reason = "has no steps: it has no step markers, and no program whose runs could stand in"
        return self._answer("FROM _steps_answer", "step", reason, filters)

    def devices(self, **filters: Unpack[Filters]) -> DuckDBPyRelation:
        """How each device's time divides: busy, idle, waiting, and exposed communication."""
        order = "host, length(device), device"
        return self._answer("FROM _devices_answer", order, "has no device that ran an op", filters)

    def memory(self, **filters: Unpack[Filters]) -> DuckDBPyRelation:
        """Each allocator's peak, and the allocations alive at it."""
        reason = "has no memory figures: no allocator reported to the profiler"
        return self._answer(
            "FROM _memory_answer", "host, peak_bytes DESC, allocator", reason, filters
        )

    def roofline(self, **filters: Unpack[Filters]) -> DuckDBPyRelation:
        """How near each op runs to the peak FLOP/s and bandwidth of its device."""
        reason = "has no roofline: it records no FLOPs for its ops, as only TPU captures do"
        return self._answer("FROM _roofline_answer", "self_ps DESC, name, module", reason, filters)

    def diff(
        self,
        new: Dataset | StrPath,
        by: str = "op",
        *,
        depth: int | None = None,
        summary: bool = False,
        base_run: str | None = None,
        new_run: str | None = None,
        **filters: Unpack[Filters],
    ) -> DuckDBPyRelation:
        """What got slower or faster from this run to `new`; or with `summary`, the headlines."""
        comparison = self.compare(new, base_run=base_run, new_run=new_run, **filters)
        return comparison.summary() if summary else comparison.ops(by, depth)

    def compare(
        self,
        new: Dataset | StrPath,
        *,
        base_run: str | None = None,
        new_run: str | None = None,
        **filters: Unpack[Filters],
    ) -> Comparison:
        """All that `diff` knows, and `verdict().fails_above(percent)` for CI."""
        from xcol.answers.diff import Comparison

        catalogs = []
        for side, run in ((self, base_run), (_opened(new), new_run)):
            narrowed = filters | Filters(run=run) if run else filters
            catalogs.append(side.catalog(**narrowed))
            side.warn_of_losses(catalogs[-1])
        return Comparison(*catalogs)

    def report(
        self,
        output: StrPath,
        *,
        base: Dataset | StrPath | None = None,
        **filters: Unpack[Filters],
    ) -> None:
        """Writes one HTML page of findings and plots; with `base`, of what changed too."""
        from xcol.report.page import write_report

        write_report(self, output, None if base is None else _opened(base), filters)

    def export(
        self,
        output: StrPath,
        *,
        time: str | tuple[int | None, int | None] | None = None,
        plane: Names = None,
        where: str | None = None,
        **filters: Unpack[Filters],
    ) -> int:
        """Writes a slice for Perfetto (.json, .json.gz) or XProf (.xplane.pb); counts its events.

        `time` is a range such as "1.5s:2s", or two in picoseconds. `where` is SQL on `events`.
        """
        from xcol.export.write import export_slice

        return export_slice(self, output, time=time, plane=plane, where=where, filters=filters)

    def attach(
        self, *files: StrPath | Iterable[StrPath], run: str | None = None, kind: str | None = None
    ) -> DuckDBPyRelation:
        """Stores what the run asked for; gives a row for each file: its kind, and its row count."""
        from xcol.attach.store import attach_files

        attached = attach_files(
            self, [file for group in files for file in as_list(group)], run, kind
        )
        self._catalogs.clear()
        return self.sql(attached)

    def catalog(self, **filters: Unpack[Filters]) -> Catalog:
        """The views, narrowed by the filters."""
        from xcol.views.catalog import Catalog

        if unknown := filters.keys() - Filters.__annotations__.keys():
            raise TypeError(
                f"{min(unknown)!r} is not a filter: those are run, host, device and steps"
            )
        keys = selection.choose_traces(self.names, filters.get("run"), filters.get("host"))
        device, steps = selection.as_names(filters.get("device")), filters.get("steps")
        chosen = (*keys, *device, steps if steps is None else selection.step_bounds(steps))
        if chosen not in self._catalogs:
            definitions = self._tables(keys) | selection.answer_definitions()
            if device:
                whole = self.catalog(run=filters.get("run"), host=filters.get("host"))
                definitions |= selection.device_definitions(selection.choose_planes(whole, device))
            if steps is not None:
                definitions |= selection.step_definitions(steps)
            catalog = Catalog(definitions, [folder.root for folder in self.folders], self._cache)
            if steps is not None and not catalog.rows("FROM _step_counts"):
                first, last = catalog.rows("SELECT min(step), max(step) FROM steps")[0]
                known = (
                    "The traces have no steps"
                    if first is None
                    else f"Choose from {first} to {last}"
                )
                raise XcolError(f"no step is in the range {steps}. {known}.")
            self._catalogs[chosen] = catalog
        return self._catalogs[chosen]

    def fingerprint(self) -> str | None:
        """Changes with anything that an answer reads. None for a trace that was never stored."""
        manifests = [trace.manifest for trace in self.stored.values()]
        if any("version" not in manifest for manifest in manifests):
            return None
        return ascii((manifests, attachment_versions(self.folders)))

    def warn_of_losses(self, catalog: Catalog) -> None:
        """Names the traces of one of its catalogs whose totals are too low."""
        # Most have no sign of one, and are spared the query.
        signs = "errors", "warnings", "planes_with_drops", "truncated_at"
        if any(trace.manifest[sign] for trace in self.stored.values() for sign in signs):
            query = "SELECT path, code, message FROM _losses JOIN _traces USING (trace)"
            for path, code, message in catalog.rows(f"{query} ORDER BY ALL"):
                warn(f"{path}: totals are too low ({code}): {message}.")

    def _tables(self, keys: list[str]) -> dict[str, Lazy]:
        traces = [self.stored[key] for key in keys]

        def table(name: str) -> Lazy:
            return lambda: Definition(tables.table_sql(traces, name))

        definitions = {f"_{name}": table(name) for name in TABLES}
        definitions |= attached_definitions(self.folders)
        return definitions | {"_traces": lambda: Definition(tables.traces_sql(traces, self.names))}

    def _answer(self, query: str, order: str, reason: str, filters: Filters) -> DuckDBPyRelation:
        """Each run has its own rows; one that has none is named, with the reason."""
        catalog = self.catalog(**filters)
        table = catalog.keep_rows(query)
        if not self.stored:
            warn("the dataset holds no trace yet. Convert some into it.")
        self.warn_of_losses(catalog)
        for (run,) in catalog.rows(
            f"SELECT run FROM _traces EXCEPT SELECT run FROM {table} ORDER BY run"
        ):
            narrowed = (
                " (with these filters)" if filters.get("device") or filters.get("steps") else ""
            )
            warn(f"run {run}{narrowed} {reason}.")
        return catalog.sql(f"FROM {table} ORDER BY run, {order}")

    def close(self) -> None:
        """Frees the connections, and lets the cache evict what this read."""
        for catalog in self._catalogs.values():
            catalog.close()
        self._catalogs.clear()
        if self._cache is not None:
            self._cache.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        runs = {run for run, _ in self.names.values()}
        events = sum(trace.manifest["event_count"] for trace in self.stored.values())
        return f"<xcol.Dataset: {len(runs)} runs, {len(self.stored)} traces, {events:,} events>"

    def _repr_html_(self) -> str:
        from xcol.display.notebook import html_table

        return html_table(self.info())


def _opened(source: Dataset | StrPath) -> Dataset:
    from xcol.api import open_dataset

    return source if isinstance(source, Dataset) else open_dataset(source)
