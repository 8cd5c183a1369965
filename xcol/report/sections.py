"""A run's sections: for each, a plot and its table, or the reason why there is none."""

from xcol.display.titles import ALIVE, PEAKS, ROOFLINE, titled
from xcol.display.values import duration, percent
from xcol.report import plots
from xcol.report.parts import Section, clipped, cut_note, device_label, table
from xcol.report.run import MAX_SCOPE_DEPTH, MAX_TABLE_ROWS, Row, Run

NO_DEVICE = "No device ran an op that took time."
# Top ops that make up less than this do not tell where the time goes.
TELLING_SHARE = 0.8
UNFOLDED_HOSTS = 8


def sections(run: Run) -> list[Section]:
    makers = (
        _steps,
        _devices,
        _activity,
        _ops,
        _categories,
        _scopes,
        _memory,
        _roofline,
        _asked,
        _traces,
    )
    return [section for make in makers if (section := make(run))]


def _steps(run: Run) -> Section:
    title = "Step times"
    if not (summary := run.step_summary):
        return Section(
            title, "There are no step markers, and no program whose runs could stand in."
        )
    lead = (
        f"The median step lasts {duration(summary['median_ps'])}, and 95% last at most "
        f"{duration(summary['p95_ps'])}. A dot above its bar means a pause before the next step."
    )
    if summary["steps"] == 1:
        lead = "There is only one step. Capture several to see how they vary."
    notes = []
    if summary["inferred_from"]:
        notes.append(f"No step is marked: these are inferred from {summary['inferred_from']}.")
    if (group := run.step_bars[0]["group_size"]) > 1:
        notes.append(
            f"Cut to the longest of every {group:,} steps: xcol steps has all {summary['steps']:,}."
        )
    if ceiling := plots.step_ceiling(summary):
        notes.append(f"The axis stops at {duration(ceiling)}; longer bars are labelled.")
    return Section(title, lead, plots.step_times(run.step_bars, summary), notes=notes)


def _devices(run: Run) -> Section:
    title = "Time on each device"
    if not run.devices:
        return Section(title, NO_DEVICE)
    rows = sorted(run.devices, key=lambda row: (row["host"], len(row["device"]), row["device"]))
    columns = titled("span_ps busy_ps idle_ps wait_ps collective_ps exposed_collective_ps")
    named = [row | {"device": device_label(row, run.has_several_hosts)} for row in rows]
    return Section(
        title,
        "Shares of each device's own span. Waiting and exposed time are parts of busy time.",
        plots.time_split(rows, run.has_several_hosts, columns),
        [table(named, {"device": "device"} | columns, "Times")],
        cut_note(len(rows), rows[0]["total_rows"], "devices, the least busy", "xcol devices"),
    )


def _activity(run: Run) -> Section:
    title = "Activity timeline"
    if not run.device_total or not run.activity:
        return Section(title, NO_DEVICE)
    lead = (
        f"The share of every {duration(run.activity[0]['slice_ps'])} in which a device runs an op; "
        "the rest is idle. Drag to zoom."
    )
    lanes = len({row["lane"] for row in run.activity})
    notes = cut_note(lanes, run.device_total["devices"], "devices", "xcol export")
    if run.has_several_hosts:
        notes.append("Hosts are lined up on the wall clock if all have one, else on their starts.")
    return Section(title, lead, plots.timeline(run.activity, run.has_several_hosts), notes=notes)


def _ops(run: Run) -> Section:
    title = "Top ops"
    if not run.ops:
        return Section(title, "There is no op to rank. xcol top --by event ranks the raw events.")
    columns = titled("count self_ps share self_ps_per_step category scope source module")
    bars = [
        _op_bar(op, op_title(op["name"], op["scope"]), op["category"] or "no category", columns)
        for op in run.ops
    ]
    share = percent(sum(op["share"] for op in run.ops))
    return Section(
        title,
        f"By self time, which leaves out the ops inside an op. These make up {share} of it.",
        plots.ranking(bars),
        [table(run.ops, {"name": "op"} | columns, "Counts, scopes and source lines")],
        cut_note(len(bars), run.ops[0]["total_rows"], "ops", "xcol top"),
    )


def op_title(name: str | None, scope: str | None) -> str:
    """A TensorFlow op's name starts with its scope, which a narrow screen shows alone."""
    if not name or not scope:
        return clipped(name)
    return f"{name.removeprefix(f'{scope}/')}  in {scope}"


def _op_bar(row: Row, title: str, group: str, columns: dict[str, str]) -> plots.Bar:
    value = f"{duration(row['self_ps'])}  ·  {percent(row['share'])}"
    return plots.Bar(title, row["self_ps"], value, group, plots.hover(row["name"], row, columns))


def _categories(run: Run) -> Section | None:
    if not run.ops or sum(op["share"] for op in run.ops) >= TELLING_SHARE:
        return None
    if len(rows := run.categories) < 2:
        return None
    columns = titled("count self_ps_per_step")
    return Section(
        "Op categories",
        "The time is spread over many ops, so here it is by their kind.",
        plots.ranking([_op_bar(row, row["name"] or "no category", "", columns) for row in rows]),
        notes=cut_note(len(rows), rows[0]["total_rows"], "categories", "xcol top --by category"),
    )


def _scopes(run: Run) -> Section:
    title = "Scopes"
    if not run.costliest_scope:
        return Section(title, "No op names a scope. In JAX, jax.named_scope gives ops one.")
    tree = run.scope_tree
    largest = [row | {"scope": "/".join(row["path"])} for row in tree[:MAX_TABLE_ROWS]]
    columns = {"scope": "scope", "total_ps": "op time"}
    notes = cut_note(len(tree), tree[0]["scopes"], "scopes", "xcol top --by scope")
    if any(len(row["path"]) == MAX_SCOPE_DEPTH for row in tree):
        notes.append(f"Scopes more than {MAX_SCOPE_DEPTH} deep count as their parents.")
    return Section(
        title,
        "Op time by the part of the model that it belongs to. Click a scope to open it.",
        plots.icicle(tree, run.unscoped["self_ps"] if run.unscoped else 0),
        [table(largest, columns, "The largest scopes, with those inside them")],
        notes=notes,
    )


def _memory(run: Run) -> Section:
    title = "Memory"
    if not run.allocators:
        return Section(title, "No allocator reported to the profiler.")
    names = [
        f"{row['host']} " * run.has_several_hosts + f"allocator {clipped(row['allocator'])}"
        for row in run.allocators
    ]
    tables = [table(run.allocators, PEAKS, "Peaks")]
    highest = run.allocators[0]
    if highest["alive"]:
        tables.append(
            table(highest["alive"], ALIVE, "Largest allocations alive at the highest peak")
        )
    return Section(
        title,
        "Bytes reserved or allocated, over the time since each trace began.",
        plots.memory(run.memory_curves, names),
        tables,
        cut_note(len(names), highest["total_rows"], "allocators", "xcol memory"),
    )


def _roofline(run: Run) -> Section:
    title = "Roofline"
    if not run.has_flops:
        return Section(title, "The trace records no FLOPs for its ops, as only TPU captures do.")
    if not run.roofline:
        return Section(title, "No op has FLOPs, bytes accessed and a time of its own on record.")
    notes = cut_note(len(run.roofline), run.roofline[0]["total_rows"], "ops", "xcol roofline")
    notes.append(
        "The slope is that of main memory, so an op that works in faster memory can lie above it."
        if run.roof
        else "There is no roof, as the trace does not state the peaks of the device."
    )
    return Section(
        title,
        "Each dot is an op with FLOPs, sized by its time. The nearer the roof, the less to gain.",
        plots.roofline(run.roofline, run.roof, ROOFLINE),
        [table(run.roofline[:10], {"name": "op"} | ROOFLINE, "The costliest of these ops")],
        notes,
    )


def _asked(run: Run) -> Section | None:
    if not (rows := run.asked_and_used):
        return None
    return Section(
        "Asked for and used",
        "What the attached files ask for, beside what the traces show.",
        tables=[table(rows, titled("resource asked used detail file"))],
        notes=cut_note(len(rows), rows[0]["total_rows"], "rows", "the view asked_and_used"),
    )


def _traces(run: Run) -> Section:
    columns = titled("host event_count capture_ps size_bytes", size_bytes="file")
    return Section(
        "Traces",
        "The files that this run is made of.",
        tables=[table(run.traces, columns, "Hosts" * (len(run.traces) > UNFOLDED_HOSTS))],
        notes=cut_note(len(run.traces), run.traces[0]["total_rows"], "traces", "xcol info"),
    )
