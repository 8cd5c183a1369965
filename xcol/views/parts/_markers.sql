-- One row for each step that the program marked on the host.
-- stored
WITH candidate AS (
    SELECT
        trace, kind_id, timeline, step_num_at, group_at,
        (step_num_at IS NOT NULL, coalesce(root_level, 0)) AS rank,
        regexp_replace(coalesce(name, ''), '\d+', '', 'g') AS series
    FROM _kind_facts
    WHERE plane LIKE '/host:%' AND NOT is_derived AND num_occurrences IS NULL
        AND (step_num_at IS NOT NULL OR root_level > 0 OR step_name IS NOT NULL
            OR name IN ('TraceContext', 'train_function', 'test_function'))
    QUALIFY rank = max(rank) OVER (PARTITION BY trace)
),
number AS (
    SELECT
        trace,
        event_id,
        any_value(bits) FILTER (position = step_num_at) AS step_num,
        any_value(bits) FILTER (position = group_at) AS group_id
    FROM _numbers JOIN candidate USING (trace, kind_id)
    GROUP BY ALL
),
marked AS (
    SELECT
        trace, event_id, series, timeline, start_ps, start_ps + duration_ps AS end_ps,
        count(*) OVER (PARTITION BY trace, series) AS series_size
    FROM _events JOIN candidate USING (trace, kind_id)
),
-- Of several series, such as train and eval, training's, else the most frequent; and no marker
-- inside another.
outermost AS (
    FROM (
        FROM marked
        QUALIFY 1 = rank() OVER (
            PARTITION BY trace ORDER BY series ILIKE 'train%' DESC, series_size DESC, series
        )
    )
    QUALIFY coalesce(end_ps > max(end_ps) OVER (
        PARTITION BY trace ORDER BY start_ps, end_ps DESC, event_id
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ), true)
),
numbered AS (
    SELECT
        *,
        count(DISTINCT step_num) OVER (PARTITION BY trace) = count(*) OVER (PARTITION BY trace)
            AS has_own_number
    FROM outermost LEFT JOIN number USING (trace, event_id)
)
SELECT
    trace,
    if(has_own_number, step_num, row_number() OVER (PARTITION BY trace ORDER BY start_ps) - 1)
        AS step,
    has_own_number,
    group_id,
    timeline,
    start_ps,
    end_ps
FROM numbered
