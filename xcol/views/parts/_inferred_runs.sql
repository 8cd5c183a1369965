-- One row for each run of the main program where no id tells its runs apart, as on a GPU. Its
-- rarest op is taken to come once a run, always after as many other ops as the first time.
WITH kind AS (
    SELECT op.trace, kind_id, device, hash(op, kernel) AS identity
    FROM _op_kinds AS op
    JOIN _main_programs AS main
        ON op.trace = main.trace
        AND op.program_id IS NOT DISTINCT FROM main.program_id
        AND op.module IS NOT DISTINCT FROM main.module
    ANTI JOIN _op_links AS link ON op.trace = link.trace AND op.kind_id = link.kind_id
    WHERE is_device_op AND num_occurrences IS NULL
),
placed AS MATERIALIZED (
    SELECT
        trace, device, identity, start_ps, start_ps + duration_ps AS end_ps,
        row_number() OVER (PARTITION BY trace, device ORDER BY start_ps, event_id) AS place
    FROM _events JOIN kind USING (trace, kind_id)
),
rarest AS (
    SELECT trace, device, identity, min(place) - 1 AS ops_before
    FROM placed
    GROUP BY trace, device, identity
    QUALIFY row_number() OVER (PARTITION BY trace, device ORDER BY count(*), min(place)) = 1
),
beginning AS (
    SELECT
        trace, device, place - ops_before AS place,
        row_number() OVER (PARTITION BY trace, device ORDER BY place) - 1 AS step
    FROM placed JOIN rarest USING (trace, device, identity)
)
SELECT trace, device, step, min(start_ps) AS start_ps, max(end_ps) AS end_ps
FROM placed ASOF JOIN beginning USING (trace, device, place)
GROUP BY ALL
