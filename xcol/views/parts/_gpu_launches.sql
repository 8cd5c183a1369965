-- One row for each correlation id on the host: where and when it was first used.
WITH kind AS (
    SELECT trace, kind_id, timeline, correlation_at AS position
    FROM _kind_facts
    WHERE plane LIKE '/host:%' AND correlation_at IS NOT NULL AND num_occurrences IS NULL
)
SELECT trace, bits AS correlation_id, min(start_ps) AS launch_ps,
    arg_min(timeline, start_ps) AS timeline
FROM _numbered_events('kind')
GROUP BY ALL
