-- One row for each headline figure of the two runs. Times are for one step and device.
WITH pair AS (
    SELECT unnest([
        {figure: 'step_time_ps', base: base.step_time_ps, new: new.step_time_ps,
            spread: greatest(base.step_time_spread_ps, new.step_time_spread_ps)},
        {figure: 'busy_ps', base: base.busy_ps, new: new.busy_ps, spread: NULL},
        {figure: 'exposed_collective_ps', base: base.exposed_ps, new: new.exposed_ps, spread: NULL},
        {figure: 'peak_bytes', base: base.peak_bytes, new: new.peak_bytes, spread: NULL},
        {figure: 'steps', base: base.steps, new: new.steps, spread: NULL}
    ], max_depth := 2)
    FROM _base_side AS base, _new_side AS new
)
SELECT
    figure,
    round(pair.base)::BIGINT AS base,
    round(pair.new)::BIGINT AS new,
    round(pair.new)::BIGINT - round(pair.base)::BIGINT AS change,
    change / nullif(pair.base, 0) AS change_share,
    round(spread)::BIGINT AS spread
FROM pair
