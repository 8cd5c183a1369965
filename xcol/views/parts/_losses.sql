-- One row for each sign that a trace lacks events, which makes its totals too low.
-- stored
SELECT
    trace,
    'truncated' AS code,
    format('the file is cut off at byte {:,}; only the whole planes or records before that '
        || 'are here', truncated_at)
        AS message
FROM _traces
WHERE truncated_at IS NOT NULL
UNION ALL
SELECT DISTINCT trace, 'events_dropped',
    plane.name || ' dropped trace buffers: that time looks idle. Capture fewer steps'
FROM _planes AS plane
WHERE (trace, plane_index) IN (
    SELECT (trace, plane_index)
    FROM _event_metadata SEMI JOIN _kinds USING (trace, plane_index, metadata_id)
    WHERE name = 'Trace Buffers Dropped'
    UNION ALL
    SELECT (trace, plane_index) FROM plane_stats WHERE name = 'dropped_traces' AND uint_value > 0
)
UNION ALL
SELECT trace, 'events_dropped', 'the profiler says: ' || note
FROM (SELECT trace, unnest(errors || warnings) AS note FROM _traces)
WHERE _tells_of_loss(note)
