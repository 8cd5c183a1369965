-- One row for each moment at which the main thread's innermost event changes. The main thread is
-- the one that marks steps, else Python's busiest, else the host's busiest.
WITH main_thread AS (
    SELECT trace, timeline
    FROM (
        SELECT DISTINCT trace, plane_index, line_index, timeline, line
        FROM _kind_facts
        WHERE plane LIKE '/host:%' AND NOT is_derived
    )
    JOIN _lines USING (trace, plane_index, line_index)
    GROUP BY trace, timeline
    QUALIFY row_number() OVER (PARTITION BY trace ORDER BY
        (trace, timeline) IN (SELECT (trace, timeline) FROM _markers) DESC,
        bool_or(line SIMILAR TO '(python|main).*') DESC,
        sum(event_count) DESC,
        timeline
    ) = 1
),
event AS MATERIALIZED (
    SELECT
        trace, event_id, kind_id, depth, start_ps, start_ps + duration_ps AS end_ps,
        event_id - nullif(parent_distance, 0) AS parent_id
    FROM _events
    SEMI JOIN (FROM _kind_facts SEMI JOIN main_thread USING (trace, timeline))
        USING (trace, kind_id)
    WHERE duration_ps > 0
),
-- At one moment a start outranks an end, the innermost start all others, and the outermost end.
change AS (
    SELECT trace, start_ps AS at_ps, depth + 1 AS rank, kind_id FROM event
    UNION ALL
    SELECT event.trace, event.end_ps, -event.depth, parent.kind_id
    FROM event LEFT JOIN event AS parent
        ON event.trace = parent.trace AND event.parent_id = parent.event_id
)
SELECT trace, at_ps, arg_max_null(kind_id, rank) AS kind_id
FROM change
GROUP BY ALL
