-- One row for each sign that a trace lacks events, which makes its totals too low.
SELECT
    trace,
    'truncated' AS code,
    format('the file is cut off at byte {:,}; only the whole planes or records before that '
        || 'are here', truncated_at)
        AS message
FROM _traces
WHERE truncated_at IS NOT NULL
UNION ALL
SELECT
    trace,
    'events_dropped',
    unnest(planes_with_drops) || ' dropped trace buffers: that time looks idle. Capture fewer steps'
FROM _traces
UNION ALL
SELECT trace, 'events_dropped', 'the profiler says: ' || note
FROM (SELECT trace, unnest(errors || warnings) AS note FROM _traces)
WHERE _tells_of_loss(note)
