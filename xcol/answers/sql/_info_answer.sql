-- One row for each trace: what it holds, and whether it can be trusted.
-- stored
WITH device AS (
    SELECT trace, list(DISTINCT _planes.name ORDER BY _planes.name) AS devices
    FROM _planes JOIN _lines USING (trace, plane_index)
    WHERE _planes.name LIKE '/device:%' AND event_count > 0
    GROUP BY ALL
),
problem AS (
    SELECT trace, list({code: code, message: message} ORDER BY code, message) AS health FROM health
    GROUP BY ALL
),
run_span AS (
    SELECT run, min(start_time_ns) AS start_ns,
        max(coalesce(stop_time_ns, start_time_ns)) AS stop_ns
    FROM _traces
    GROUP BY ALL
),
overlap AS (
    SELECT one.run, list(other.run ORDER BY other.run) AS overlaps_runs
    FROM run_span AS one
    JOIN run_span AS other
        ON one.run <> other.run AND one.start_ns <= other.stop_ns AND other.start_ns <= one.stop_ns
    GROUP BY ALL
)
SELECT
    run,
    host,
    trace,
    path,
    size_bytes,
    event_count,
    start_time_ns,
    try((stop_time_ns - start_time_ns) * 1000) AS capture_ps,
    coalesce(devices, []) AS devices,
    coalesce(problem.health, []) AS health,
    coalesce(overlaps_runs, []) AS overlaps_runs
FROM _traces LEFT JOIN device USING (trace) LEFT JOIN problem USING (trace)
LEFT JOIN overlap USING (run)
