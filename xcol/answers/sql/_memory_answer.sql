-- One row for each allocator: its peak (the later of equal ones), and what was alive at it.
-- stored
WITH event AS MATERIALIZED (
    SELECT trace, allocator, event_id, start_ps, is_allocation, bytes_in_use, capacity_bytes,
        size_bytes, address, framework_op, shape
    FROM memory
),
peak AS (
    SELECT trace, allocator, unnest(max({
        peak_bytes: bytes_in_use, peak_at_ps: start_ps, peak_event: event_id,
        capacity_bytes: capacity_bytes
    }))
    FROM event SEMI JOIN _counted_span AS span
        ON event.trace = span.trace AND start_ps >= first_ps AND start_ps <= last_ps
    WHERE bytes_in_use IS NOT NULL
    GROUP BY trace, allocator
),
latest AS (
    SELECT event.trace, event.allocator, max({at_ps: start_ps, id: event_id}).id AS event_id
    FROM event JOIN peak
        ON event.trace = peak.trace AND event.allocator IS NOT DISTINCT FROM peak.allocator
    WHERE address IS NOT NULL
        AND (start_ps < peak_at_ps OR (start_ps = peak_at_ps AND event_id <= peak_event))
    GROUP BY event.trace, event.allocator, address
),
alive AS (
    SELECT trace, allocator, framework_op, shape, count(*) AS count,
        sum(size_bytes)::BIGINT AS size_bytes
    FROM event SEMI JOIN latest USING (trace, event_id)
    WHERE is_allocation
    GROUP BY ALL
),
listed AS (
    SELECT trace, allocator, sum(size_bytes)::BIGINT AS alive_bytes, list(
        {framework_op: framework_op, shape: shape, count: count, size_bytes: size_bytes}
        ORDER BY size_bytes DESC, framework_op, shape
    ) AS alive
    FROM alive
    GROUP BY ALL
)
SELECT
    run,
    host,
    peak.allocator,
    peak_bytes,
    capacity_bytes,
    peak_bytes / nullif(capacity_bytes, 0) AS peak_share,
    peak_at_ps,
    coalesce(alive_bytes, 0) AS alive_bytes,
    coalesce(alive, []) AS alive
FROM peak
LEFT JOIN listed
    ON peak.trace = listed.trace AND peak.allocator IS NOT DISTINCT FROM listed.allocator
JOIN _traces ON _traces.trace = peak.trace
WHERE _is_chosen(CASE
    WHEN regexp_matches(peak.allocator, 'PU_\d+_')
        THEN '/device:GPU:' || regexp_extract(peak.allocator, 'PU_(\d+)_', 1)
    WHEN regexp_full_match(peak.allocator, '\d+') THEN '/device:TPU:' || peak.allocator
    ELSE '/host:CPU'
END, true)
