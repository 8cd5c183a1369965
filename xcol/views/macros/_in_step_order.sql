-- A table of runs on devices, with a step number for each. A device that has fewer runs than
-- another of its trace may have missed the first ones, which their times tell.
(runs) AS TABLE
WITH placed AS MATERIALIZED (
    SELECT
        listed.*,
        _devices.trace AS of_trace,
        row_number() OVER (PARTITION BY device_no ORDER BY start_ps) - 1 AS place
    FROM query_table(runs) AS listed JOIN _devices USING (device_no)
),
device AS (
    SELECT
        of_trace,
        device_no,
        min(start_ps) AS first_ps,
        max(count(*)) OVER (PARTITION BY of_trace) - count(*) AS lacking,
        first(device_no) OVER (PARTITION BY of_trace ORDER BY count(*) DESC, device_no) AS fullest
    FROM placed
    GROUP BY of_trace, device_no
),
missed AS (
    SELECT device.device_no, least(count(*), any_value(lacking)) AS runs_missed
    FROM device
    JOIN placed ON placed.device_no = fullest AND start_ps + (end_ps - start_ps) // 2 < first_ps
    WHERE lacking > 0
    GROUP BY ALL
)
SELECT placed.* EXCLUDE (of_trace, place), place + coalesce(runs_missed, 0) AS step
FROM placed LEFT JOIN missed USING (device_no)
