"""Works out which message a file holds, and reads it into rows."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from xcol.attach import KINDS, rows
from xcol.attach.documents import Document, read_documents
from xcol.attach.placeholders import refuse_placeholders
from xcol.errors import TraceError
from xcol.protos import message_class
from xcol.sources.location import Location

CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x19]")


class Root(NamedTuple):
    """A message that a file may hold at its top."""

    kind: str
    name: str
    rows: Callable[[Any], Iterable[Any]]
    # Almost any bytes parse as almost any message, so a binary file must also pass this.
    is_plausible: Callable[[Any], object] | None = None

    def new(self) -> Any:
        return message_class(self.name)()

    def fits(self, document: Document) -> bool:
        """Whether the document has a field of this message, other than `name`, which most have."""
        return bool(document.keys & set(self.new().DESCRIPTOR.fields_by_name) - {"name"})


def _is_meta_graph(graph: Any) -> bool:
    has_values = any(value.WhichOneof("kind") for value in graph.collection_def.values())
    return has_values or bool(re.match(r"\d+\.\d", graph.meta_info_def.tensorflow_version))


def _is_device(device: Any) -> bool:
    is_described = device.properties.type.isidentifier() or re.search(r":\d+$", device.name)
    return bool(is_described) and device.name.isprintable()


def _lone_resource(resource: Any) -> Iterable[Any]:
    group = {"rate_limiter": {"resources": [resource]}}
    return rows.model_rows(message_class("xcol.triton.ModelConfig")(instance_group=[group]))


# The first of each kind is what --kind means for a file whose fields do not tell.
ROOTS = (
    Root("triton", "xcol.triton.ModelConfig", rows.model_rows),
    Root("triton", "xcol.triton.ModelConfigResponse", lambda reply: rows.model_rows(reply.config)),
    Root("triton", "xcol.triton.ModelRateLimiter.Resource", _lone_resource),
    Root("batch", "xcol.batch.Job", rows.job_rows),
    Root("batch", "xcol.batch.CreateJobRequest", lambda request: rows.job_rows(request.job)),
    Root(
        "batch",
        "xcol.batch.ListJobsResponse",
        lambda reply: (row for job in reply.jobs for row in rows.job_rows(job)),
    ),
    Root(
        "batch", "xcol.batch.ComputeResource", lambda asked: [rows.row_of("AttachedTasks", asked)]
    ),
    Root(
        "collections",
        "tensorflow.SavedModel",
        lambda model: rows.meta_graph_rows(*model.meta_graphs),
        lambda model: any(map(_is_meta_graph, model.meta_graphs)),
    ),
    Root("collections", "tensorflow.MetaGraphDef", rows.meta_graph_rows, _is_meta_graph),
    Root("device", "tensorflow.NamedDevice", rows.device_rows, _is_device),
)


def read_rows(location: Location, kind: str | None) -> tuple[str, list[Any]]:
    """The file's kind and rows."""
    content = location.read_bytes()
    if CONTROL_BYTE.search(content):
        messages = [_read_binary(content, kind)]
    else:
        messages = [
            _read_text(document, kind) for document in read_documents(content, location.name)
        ]
    if len(kinds := {root.kind for root, _ in messages}) > 1:
        raise TraceError(f"mixes {' and '.join(sorted(kinds))}. Give each kind its own file.")
    for _, message in messages:
        refuse_placeholders(message, str(location))
    return kinds.pop(), [row for root, message in messages for row in root.rows(message)]


def _read_binary(content: bytes, kind: str | None) -> tuple[Root, Any]:
    found = []
    for root in ROOTS:
        with suppress(DecodeError):
            if root.is_plausible and root.is_plausible(message := root.new().FromString(content)):
                found.append((root, message))
    if not found:
        raise TraceError(
            "has bytes that text does not, and is not a whole SavedModel, MetaGraphDef or "
            "NamedDevice. If it is text, save it as UTF-8; if not, copy it again."
        )
    chosen = _choose([root for root, _ in found], kind)
    return next(pair for pair in found if pair[0] is chosen)


def _read_text(document: Document, kind: str | None) -> tuple[Root, Any]:
    fitting = [root for root in ROOTS if root.fits(document)]
    if not fitting and "error" in document.keys:
        raise TraceError("is a server's error reply. Make the request again, and save its answer.")
    root = _choose(fitting or [root for root in ROOTS if root.kind == kind], kind)
    document.fill(message := root.new())
    if not message.ListFields():
        raise TraceError(
            f"has no field that a {root.kind} file has. Check that it is the right one."
        )
    return root, message


def _choose(roots: list[Root], kind: str | None) -> Root:
    kinds = list(dict.fromkeys(root.kind for root in roots))
    if kind is None and len(kinds) != 1:
        raise TraceError(
            f"is of an unclear kind. Say what it is with --kind: {', '.join(kinds or KINDS)}."
        )
    if kind is not None and kind not in kinds:
        raise TraceError(f"is a {kinds[0]} file, not a {kind} one. Attach it without --kind.")
    return next(root for root in roots if kind in (None, root.kind))
