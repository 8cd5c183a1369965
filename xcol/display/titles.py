"""What the columns of answers are called for people, in the terminal and in the report."""

TITLES = {
    "bandwidth_share": "of bandwidth",
    "busy_ps": "busy",
    "capacity_bytes": "capacity",
    "capture_ps": "lasted",
    "collective_ps": "collectives",
    "duration_ps": "duration",
    "event_count": "events",
    "exposed_collective_ps": "exposed",
    "flops_per_second": "rate",
    "flops_share": "of peak",
    "framework_op": "op",
    "idle_ps": "idle",
    "intensity": "FLOP/byte",
    "peak_at_ps": "at",
    "peak_bytes": "peak",
    "peak_share": "share",
    "period_ps": "period",
    "self_ps": "self time",
    "self_ps_per_step": "per step",
    "self_ps_per_step_max": "max",
    "self_ps_per_step_min": "min",
    "span_ps": "span",
    "straggler_wait_ps": "others wait",
    "wait_ps": "waiting",
    **dict.fromkeys(("busy_share", "exposed_share", "idle_share"), "of span"),
}


def titled(columns: str, **titles: str) -> dict[str, str]:
    """The title of each of these columns: as given, else the usual one, else its name."""
    return {name: titles.get(name, TITLES.get(name, name)) for name in columns.split()}


PEAKS = titled("host allocator peak_bytes capacity_bytes peak_share peak_at_ps")
ALIVE = titled("framework_op shape count size_bytes", count="blocks", size_bytes="size")
ROOFLINE = titled("self_ps flops_per_second flops_share bandwidth_share intensity bound")
