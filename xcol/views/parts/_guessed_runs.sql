-- One row for each run of the main program where nothing tells its runs apart. Its
-- rarest op is taken to come once a run, always after as many other ops as the first time.
-- only if: FROM _main_programs
-- columns: device_no INTEGER, start_ps BIGINT, end_ps BIGINT
WITH kind AS (
    SELECT trace, kind_id, device_no, hash(op, kernel) AS identity
    FROM _op_kinds
    SEMI JOIN _main_programs USING (trace, program_key)
    ANTI JOIN _op_links USING (trace, kind_id)
    ANTI JOIN _launched_runs USING (device_no)
    WHERE is_device_op AND num_occurrences IS NULL
),
placed AS MATERIALIZED (
    SELECT
        device_no, identity, start_ps, start_ps + duration_ps AS end_ps,
        row_number() OVER (PARTITION BY device_no ORDER BY start_ps, event_id) AS place
    FROM _events JOIN kind USING (trace, kind_id)
),
rarest AS (
    SELECT device_no, identity, min(place) - 1 AS ops_before
    FROM placed
    GROUP BY device_no, identity
    QUALIFY row_number() OVER (PARTITION BY device_no ORDER BY count(*), min(place)) = 1
),
beginning AS (
    SELECT device_no, place - ops_before AS place
    FROM placed JOIN rarest USING (device_no, identity)
)
SELECT device_no, min(start_ps) AS start_ps, max(end_ps) AS end_ps
FROM placed ASOF JOIN beginning USING (device_no, place)
GROUP BY device_no, beginning.place
