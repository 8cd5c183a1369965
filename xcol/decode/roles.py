"""Which events are ops, on each platform, and which stats the decoder must heed.

An op's self time counts only ops as its children. SQL would need a recursive join over all events
for that, so the decoder works it out, by these rules.
"""

import re

from xcol.decode._native import (
    ALL_OPS,
    DEVICE_DURATION,
    DEVICE_OFFSET,
    MARKED_OPS,
    MARKS_OP,
    NO_OPS,
    STAYS_IN_KIND,
    VETOES_OP,
)

# Numbers that seldom change stay in an event's kind. All others go to the `numbers` table.
STEADY_NUMBERS = """
    program_id symbol_id flops model_flops bytes_accessed device_ordinal device_id is_eager
    index_on_host replica_id queue_id core_type process_id _r _a _pt _ct num_output_edges
    num_output_control_edges theoretical_occupancy_pct occupancy_min_grid_size
    occupancy_suggested_block_size
"""
STAT_ROLES = {
    "hlo_op": MARKS_OP,
    "tf_op": MARKS_OP,
    "_ipl_stage_id": MARKS_OP,
    # Launches and allocations name the op that they serve, and are not that op.
    "correlation_id": VETOES_OP,
    "bytes_allocated": VETOES_OP,
    "device_offset_ps": DEVICE_OFFSET,
    "device_duration_ps": DEVICE_DURATION,
    **dict.fromkeys(STEADY_NUMBERS.split(), STAYS_IN_KIND),
}

# `name:Type`, or a stage of tf.data.
TENSORFLOW_OP = re.compile(
    r"Iterator:.*|[A-Za-z0-9.][A-Za-z0-9_./>-]*:[A-Z_][A-Za-z0-9_]*", re.DOTALL
)
TPU_OP_LINES = {"XLA Ops", "Sparse Core Ops"}
DERIVED_LINE_IDS = range(-559038737, -559038347)
DERIVED_GPU_LINE = re.compile(
    r"Steps|Launch Stats|(Framework|TensorFlow) (Ops|Name Scope)|XLA (Modules|Ops)|Source code"
    r"|.* - from #.*"
)


def is_host(plane: str) -> bool:
    return plane.startswith("/host:CPU")


def is_derived(plane: str, line_id: int, line: str) -> bool:
    if line == "CUPTI overhead":  # raw, though its id lies among the derived ones
        return False
    on_gpu = plane.startswith("/device:GPU:")
    return line_id in DERIVED_LINE_IDS or (on_gpu and bool(DERIVED_GPU_LINE.fullmatch(line)))


def ops_on(plane: str, line_id: int, line: str) -> int:
    if plane.startswith("/device:TPU:"):
        return ALL_OPS if line in TPU_OP_LINES else NO_OPS
    if is_derived(plane, line_id, line):
        return NO_OPS
    if plane.startswith("/device:GPU:"):
        return NO_OPS if line in ("CUPTI overhead", "_counters_") else ALL_OPS
    return MARKED_OPS if is_host(plane) else NO_OPS


def event_role(name: str) -> int:
    return MARKS_OP if TENSORFLOW_OP.fullmatch(name) else 0
