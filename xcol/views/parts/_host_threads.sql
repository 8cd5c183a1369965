-- One row for each trace with ops on the host: how many threads were inside one, on average, from
-- the first op on any device to the last.
-- stored
SELECT
    trace,
    sum(self_ps) FILTER (device LIKE '/host:%') / nullif(max(end_ps) - min(start_ps), 0) AS threads
FROM _counted_ops
WHERE start_ps IS NOT NULL
GROUP BY trace
HAVING threads IS NOT NULL
