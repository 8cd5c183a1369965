-- One row for each group of like ops, ranked by the change in its time for one step and device.
WITH op AS (
    SELECT false AS is_new, * FROM _base_side UNION ALL SELECT true, * FROM _new_side
),
-- Source lines split a group only if both sides have the very same ones.
tie AS (
    SELECT
        key,
        list_sort(list(DISTINCT source) FILTER (is_new))
            IS NOT DISTINCT FROM list_sort(list(DISTINCT source) FILTER (NOT is_new)) AS by_source
    FROM op
    GROUP BY key
),
on_device AS (
    SELECT
        key, if(by_source, coalesce(source, ''), '') AS line, is_new, device,
        sum(step_ps) AS time_ps, sum(variance) AS variance,
        max(struct_pack(step_ps, name, scope, is_backward, category, shape, source)) AS costliest,
        count(DISTINCT name) AS ops
    FROM op JOIN tie USING (key)
    GROUP BY ALL
),
side AS (
    SELECT key, line, is_new, avg(time_ps) AS time_ps, sqrt(avg(variance)) AS spread_ps,
        max(costliest) AS costliest, max(ops) AS ops
    FROM on_device
    GROUP BY ALL
),
pair AS (
    SELECT
        arg_max(costliest, is_new) AS it,
        arg_max(ops, is_new) AS ops,
        max(time_ps) FILTER (NOT is_new) AS base_ps,
        max(time_ps) FILTER (is_new) AS new_ps,
        max(spread_ps) AS spread_ps
    FROM side
    GROUP BY key, line
)
SELECT
    it.name AS name,
    CASE
        WHEN base_ps IS NULL THEN 'new'
        WHEN new_ps IS NULL THEN 'vanished'
        WHEN abs(new_ps - base_ps) < 0.5 THEN 'same'
        WHEN abs(new_ps - base_ps) <= spread_ps THEN 'noise'
        WHEN new_ps > base_ps THEN 'slower'
        ELSE 'faster'
    END AS status,
    round(base_ps)::BIGINT AS base_ps_per_step,
    round(new_ps)::BIGINT AS new_ps_per_step,
    round(coalesce(new_ps, 0) - coalesce(base_ps, 0))::BIGINT AS change_ps_per_step,
    (new_ps_per_step - base_ps_per_step) / nullif(base_ps_per_step, 0) AS change_share,
    round(spread_ps)::BIGINT AS spread_ps,
    it.scope AS scope,
    it.source AS source,
    it.category AS category,
    it.shape AS shape,
    it.is_backward AS is_backward,
    ops
FROM pair
ORDER BY abs(change_ps_per_step) DESC, name, scope, category, shape, source, is_backward
