"""What a run asked for, stored beside what it did."""

# Each kind of file, and the message of its table in protos/attachments.proto.
TABLES = {
    "triton": "AttachedGroup",
    "batch": "AttachedTasks",
    "collections": "AttachedValue",
    "device": "AttachedDevice",
}
KINDS = tuple(TABLES)
