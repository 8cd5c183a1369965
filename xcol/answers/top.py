"""Where the time goes: self time, grouped one of several ways."""

from xcol.errors import XcolError

# For each grouping: the name of a row, what else tells rows apart, and what describes one.
GROUPINGS = {
    "op": ("op", ["module", "program_id"], ["category", "scope", "source", "shape"]),
    "kernel": ("kernel", [], []),
    "category": ("category", [], []),
    "scope": ("scope", [], []),
    "source": ("source", [], []),
    "module": ("module", ["program_id"], []),
}
CHOICES = [*GROUPINGS, "event"]


def name_sql(by: str, depth: int | None) -> str:
    if by not in CHOICES:
        raise XcolError(f"by is {by!r}. Choose from: {', '.join(CHOICES)}.")
    if depth is None:
        return "name" if by == "event" else GROUPINGS[by][0]
    if by != "scope" or not 0 < depth < 2**31:
        raise XcolError("depth rolls up scopes. Give 1 or more, and group by scope.")
    return f"array_to_string(string_split(scope, '/')[:{int(depth)}], '/')"


def top_sql(by: str, depth: int | None) -> str:
    """Time per step is that of one device, over the devices that ran the row's ops."""
    name = name_sql(by, depth)
    if by == "event":
        return "FROM _top_events"
    _, keys, descriptions = GROUPINGS[by]
    key_list = "".join(f", {key}" for key in keys)
    described = "".join(f", min({column}) AS {column}" for column in descriptions)
    return f"""
        WITH on_device AS (
            SELECT
                run, trace, device, {name} AS name {key_list} {described},
                sum(count) AS executions, sum(self_ps) AS time_ps,
                sum(recurring_ps) / any_value(steps) AS step_ps
            FROM _ranked_ops
            WHERE {"device_type = 'GPU'" if by == "kernel" else "true"}
            GROUP BY ALL
        )
        SELECT
            run,
            name,
            sum(executions)::BIGINT AS count,
            sum(time_ps)::BIGINT AS self_ps,
            sum(time_ps) / nullif(sum(sum(time_ps)) OVER (PARTITION BY run), 0) AS share,
            avg(step_ps) AS self_ps_per_step,
            min(step_ps) AS self_ps_per_step_min,
            max(step_ps) AS self_ps_per_step_max
            {key_list} {described}
        FROM on_device
        GROUP BY run, name {key_list}
    """
