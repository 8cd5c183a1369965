"""The views that read a dataset's attached files. Nothing is read until a query needs one."""

from collections import defaultdict
from functools import cache, partial

from xcol.attach import KINDS, TABLES
from xcol.attach.folder import Attachment, AttachmentFolder
from xcol.store.folder import DatasetFolder
from xcol.store.runs import name_traces
from xcol.views import library
from xcol.views.library import Definition, Lazy
from xcol.views.sql_text import column_types, empty_table, rows_sql
from xcol.views.tables import read_parquet


def attachment_versions(folders: list[DatasetFolder]) -> list[str]:
    """Costs one listing of a folder."""
    return [version for folder in folders for version in AttachmentFolder(folder).versions()]


def attached_definitions(folders: list[DatasetFolder]) -> dict[str, Lazy]:
    """`_attached_<kind>` for each kind: its stored rows, for each run that the filters leave."""
    current = cache(partial(_current, folders))

    def table(kind: str) -> Definition:
        return Definition(_table_sql([item for item in current() if item.kind == kind], kind))

    def asked_and_used() -> Definition:
        """Creating the real view works out device time, even if nothing was asked for."""
        view = library.read(library.paths()["asked_and_used"])
        if current():
            return view
        types = dict.fromkeys(view.columns, "VARCHAR") | {"asked": "DOUBLE", "used": "DOUBLE"}
        return Definition(empty_table(types))

    tables: dict[str, Lazy] = {f"_attached_{kind}": partial(table, kind) for kind in KINDS}
    return tables | {"asked_and_used": asked_and_used}


def _current(folders: list[DatasetFolder]) -> list[Attachment]:
    """The latest attachment of each file to each run, with all the traces that the run has now."""
    stored = [item for folder in folders for item in AttachmentFolder(folder).attachments()]
    if not stored:
        return []
    manifests = {trace.manifest["trace"]: trace.manifest for f in folders for trace in f.traces()}
    runs = {trace: run for trace, (run, _) in name_traces(list(manifests.values())).items()}
    members = defaultdict(list)
    for trace, run in sorted(runs.items()):
        members[run].append(trace)
    latest = {
        (item.file, run): item._replace(traces=members[run])
        for item in sorted(stored, key=lambda item: item.version)
        for run in sorted({runs[trace] for trace in item.traces if trace in runs})
    }
    return list(latest.values())


def _table_sql(attachments: list[Attachment], kind: str) -> str:
    if not attachments:
        return empty_table({"run": "VARCHAR"} | column_types(TABLES[kind]))
    links = [{"part": item.part.name, "traces": item.traces} for item in attachments]
    parts = {item.part.name: item.part for item in attachments}
    return f"""
        WITH link AS ({rows_sql(links, {"part": "VARCHAR", "traces": "VARCHAR[]"})}),
        described AS (
            SELECT DISTINCT part, run
            FROM (SELECT part, unnest(traces) AS trace FROM link) JOIN _traces USING (trace)
        )
        SELECT run, stored.*
        FROM {read_parquet(list(parts.values()))} AS stored
        JOIN described ON part = parse_filename(stored.filename)
    """
