"""What xcol refuses to read. docs/sources.md states these; all are far above real traces."""

MIB = 1 << 20
GIB = 1 << 30

EXPANDED_BYTES = 256 * GIB
# A gzip or Riegeli file may expand past EXPANSION_FREE_BYTES only at a ratio that traces reach.
EXPANSION_RATIO = 200
EXPANSION_FREE_BYTES = 1 * GIB
RIEGELI_CHUNK_BYTES = 4 * GIB
RIEGELI_RECORDS = 1_000_000
# One event, one dictionary entry, or the other fields of all planes and lines together.
MESSAGE_BYTES = 1 * GIB
# Stats or other repeated values, in any of those. Two bytes in the file take fifty in a column.
REPEATED_VALUES = 10_000_000
# An unknown field in protobuf's obsolete group encoding, between planes, lines or events.
GROUP_BYTES = 64 * MIB
DICTIONARY_ENTRIES = 20_000_000
PLANES_AND_LINES = 1_000_000
EVENTS = 2**31 - 1
EVENT_DEPTH = 10_000_000
COMPRESSED_STAT_BYTES = 256 * MIB
