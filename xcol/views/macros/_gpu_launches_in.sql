-- One row for each correlation id on the hosts of a table's traces: where and when it was first
-- used.
(traces) AS TABLE
WITH launch_kind AS (
    SELECT trace, kind_id, timeline, correlation_at AS position
    FROM _kind_facts SEMI JOIN query_table(traces) USING (trace)
    WHERE plane LIKE '/host:%' AND correlation_at IS NOT NULL AND num_occurrences IS NULL
)
SELECT trace, bits AS correlation_id, min(start_ps) AS launch_ps,
    arg_min(timeline, start_ps) AS timeline
FROM _numbered_events('launch_kind')
GROUP BY ALL
