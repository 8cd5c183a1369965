-- One row for each kind: its events and their self time.
-- stored
SELECT
    trace,
    kind_id,
    sum(weight)::BIGINT AS events,
    (sum(duration_ps) - sum(child_ps))::DECIMAL(38) AS self_ps
FROM _counted_events
GROUP BY ALL
