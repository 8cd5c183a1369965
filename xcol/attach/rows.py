"""From the messages that files hold to the rows that are stored."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from google.protobuf.message import DecodeError

from xcol.errors import TraceError
from xcol.protos import message_class

VARIABLE_KEYS = {
    "global_step",
    "local_variables",
    "metric_variables",
    "model_variables",
    "moving_average_variables",
    "trainable_variables",
    "variables",
}


def row_of(table: str, *sources: Any, **columns: Any) -> Any:
    """A row with these columns, and with each field that a source sets and the table names."""
    row_class = message_class(f"xcol.dataset.{table}")
    return row_class(**_columns(row_class.DESCRIPTOR, *sources) | columns)


def _columns(table: Any, *sources: Any) -> dict[str, Any]:
    columns = {}
    for field, value in (pair for source in sources for pair in source.ListFields()):
        if (column := table.fields_by_name.get(field.name)) is None:
            continue
        if field.enum_type:
            known = field.enum_type.values_by_number.get(value)
            value = known.name if known else str(value)
        elif field.message_type and field.message_type.GetOptions().map_entry:
            value = [{"key": key, "value": value[key]} for key in sorted(value)]
        elif field.message_type:
            value = [_columns(column.message_type, item) for item in value]
        columns[field.name] = value
    return columns


def model_rows(config: Any) -> Iterator[Any]:
    model = {
        "model_name" if field.name == "name" else field.name: value
        for field, value in config.ListFields()
        if not field.message_type
    }
    for index, group in enumerate(config.instance_group):
        row = row_of("AttachedGroup", group, group.rate_limiter, group_index=index, **model)
        # The server keeps the last count of a name that a group repeats.
        last = {(item.name, getattr(item, "global")): item for item in row.resources}
        yield row_of("AttachedGroup", row, resources=last.values())
    if not config.instance_group:
        yield row_of("AttachedGroup", **model)


def job_rows(job: Any) -> Iterator[Any]:
    if not job.task_groups:
        raise TraceError("has a job without taskGroups. Attach the whole job.")
    policy, status = job.allocation_policy, job.status
    is_flexible = policy.HasField("instance_flexibility_policy")
    # The service supports only the first entry.
    instances = [] if is_flexible else policy.instances[:1]
    nanoseconds = status.run_duration.ToNanoseconds()
    has_duration = status.HasField("run_duration") and abs(nanoseconds) < 2**63
    for group in job.task_groups:
        yield row_of(
            "AttachedTasks",
            group,
            group.task_spec.compute_resource,
            *instances,
            *(instance.policy for instance in instances),
            status,
            job=job.name or None,
            task_environment_count=len(group.task_environments) or None,
            has_flexibility_policy=is_flexible,
            run_duration_ns=nanoseconds if has_duration else None,
        )


def meta_graph_rows(*graphs: Any) -> Iterator[Any]:
    for index, graph in enumerate(graphs):
        for key, collection in sorted(graph.collection_def.items()):
            kind = collection.WhichOneof("kind")
            for position, value in enumerate(getattr(collection, kind).value if kind else ()):
                place = {"meta_graph_index": index, "key": key, "kind": kind, "position": position}
                yield _value_row(graph.meta_info_def, value, place)


def _value_row(graph_info: Any, value: Any, columns: dict[str, Any]) -> Any:
    kind, sources = columns["kind"], [graph_info]
    # Any program may put anything under any key, so a value that does not decode stays as it is.
    with suppress(DecodeError):
        if kind == "bytes_list" and columns["key"] in VARIABLE_KEYS:
            sources.append(message_class("tensorflow.VariableDef").FromString(value))
        elif kind == "any_list" and value.TypeName() == "tensorflow.AssetFileDef":
            asset = message_class(value.TypeName()).FromString(value.value)
            columns["asset_filename"] = asset.filename
    # An Any can hold a whole graph, so only its type is kept.
    columns[kind] = value.TypeName() if kind == "any_list" else value
    return row_of("AttachedValue", *sources, **columns)


def device_rows(device: Any) -> Iterator[Any]:
    if not device.name and not device.properties.ListFields():
        raise TraceError("has a device with no name and no property. Check the file.")
    yield row_of("AttachedDevice", device, device.properties)
