-- One row for each point of an allocator's curve: the lowest, highest and last in a slice of time.
WITH shown AS (
    SELECT run, host, allocator,
        row_number() OVER (PARTITION BY run ORDER BY peak_bytes DESC, host, allocator) AS curve
    FROM _memory_answer
    QUALIFY curve <= {curves}
),
event AS MATERIALIZED (
    SELECT shown.run, curve, start_ps, event_id, bytes_in_use
    FROM memory
    JOIN _counted_span USING (trace)
    JOIN shown ON shown.run = memory.run AND shown.host = memory.host
        AND shown.allocator IS NOT DISTINCT FROM memory.allocator
    WHERE bytes_in_use IS NOT NULL AND start_ps >= first_ps AND start_ps <= last_ps
),
extent AS (
    SELECT run, curve, min(start_ps) AS first_ps,
        greatest(max(start_ps)::DOUBLE - first_ps, 1) / {slices} AS slice_ps
    FROM event
    GROUP BY ALL
),
slice AS (
    SELECT run, curve, [
        (arg_min(start_ps, bytes_in_use), 0, min(bytes_in_use)),
        (arg_max(start_ps, bytes_in_use), 0, max(bytes_in_use)),
        max((start_ps, event_id + 1, bytes_in_use))
    ] AS points
    FROM event JOIN extent USING (run, curve)
    GROUP BY run, curve, floor((start_ps::DOUBLE - first_ps) / slice_ps)
)
SELECT run, curve, point[1] AS start_ps, point[2] AS place, point[3] AS bytes_in_use
FROM (SELECT run, curve, unnest(points) AS point FROM slice)
