"""Attaches files: reads them all, then stores them all."""

import io
import os
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from xcol.answers.selection import choose_traces
from xcol.attach import KINDS, TABLES
from xcol.attach.folder import AttachmentFolder
from xcol.attach.read import read_rows
from xcol.attach.tables import rows_sql
from xcol.decode.messages import MessageDecoder
from xcol.errors import XcolError, naming
from xcol.sources.discover import TRACE_SUFFIX, Bytes, Source
from xcol.sources.location import LocalPath, Location, locate
from xcol.store.folder import DatasetFolder

if TYPE_CHECKING:
    from xcol.dataset import Dataset


def attach_files(dataset: "Dataset", files: list[Source], run: str | None, kind: str | None) -> str:
    """Gives SQL whose rows say what was stored of each file."""
    if kind is not None and kind not in KINDS:
        raise XcolError(f"there is no kind named {kind!r}. Choose from: {', '.join(KINDS)}.")
    if not files:
        raise XcolError("no file was given. Name the files to attach.")
    folder = _only_folder(dataset)
    run = _only_run(dataset, folder) if run is None else run
    traces = choose_traces(dataset.names, run, None)
    tables, summary, problems = {}, {}, []
    for source in files:
        try:
            location = _locate_file(source)
            with naming(str(location)):
                found, rows = read_rows(location, kind)
        except XcolError as error:
            problems.append(str(error))
            continue
        file = _known_as(location)
        tables[file] = found, _parquet(found, file, rows)
        summary[file] = {"file": file, "run": run, "kind": found, "row_count": _count(found, rows)}
    if problems:
        raise XcolError("\n".join(problems))
    AttachmentFolder(folder).commit(traces, tables)
    columns = {"file": "VARCHAR", "run": "VARCHAR", "kind": "VARCHAR", "row_count": "BIGINT"}
    return rows_sql(list(summary.values()), columns)


def _only_folder(dataset: "Dataset") -> DatasetFolder:
    for trace in dataset.stored.values():
        if trace.folder not in dataset.folders:
            raise XcolError(
                f"{trace.manifest['path']} is a raw trace, and files are attached to a dataset. "
                "Make one with: xcol convert SOURCE -o DATASET"
            )
    if len(dataset.folders) != 1:
        raise XcolError("files are attached to one dataset at a time. Open just that one.")
    return dataset.folders[0]


def _only_run(dataset: "Dataset", folder: DatasetFolder) -> str:
    runs = sorted({run for run, _ in dataset.names.values()})
    if not runs:
        raise XcolError(f"{folder.root} holds no trace. Convert the run's traces into it first.")
    if len(runs) > 1:
        listed = ", ".join(runs[:20]) + (", ..." if len(runs) > 20 else "")
        raise XcolError(
            f"{folder.root} has {len(runs)} runs. Say with --run which one the files describe: "
            f"{listed}."
        )
    return runs[0]


def _locate_file(source: Source) -> Location:
    if isinstance(source, Bytes):
        raise XcolError("bytes cannot be attached. Save them, and give the file's path or URL.")
    location = locate(source)
    if TRACE_SUFFIX.search(location.name):
        raise XcolError(f"{location} is a trace. Add it to the dataset with xcol convert.")
    with naming(str(location)):
        if location.exists() and not location.is_file():
            raise XcolError(
                f"{location} is a folder. Name the file in it, such as config.pbtxt or "
                "saved_model.pb."
            )
    return location


def _known_as(location: Location) -> str:
    """The same however the folder is reached, and on whichever machine."""
    if isinstance(location, LocalPath):
        location = LocalPath(os.path.realpath(os.path.dirname(location.path))) / location.name
    return location.absolute()


def _count(kind: str, rows: list[Any]) -> int:
    """The rows that the kind's public view gains."""
    return sum(len(row.resources) for row in rows) if kind == "triton" else len(rows)


def _parquet(kind: str, file: str, rows: list[Any]) -> bytes:
    for row in rows:
        row.file = file
    columns = MessageDecoder().decode(TABLES[kind], [(0, row.SerializeToString()) for row in rows])
    buffer = io.BytesIO()
    table = pa.Table.from_batches([pa.RecordBatch.from_struct_array(columns)])
    pq.write_table(table, buffer, compression="zstd", store_schema=False)
    return buffer.getvalue()
