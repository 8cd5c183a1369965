-- One row for each stretch between two ops in which a device is idle.
WITH gap AS (
    SELECT *, idle_from_ps + (idle_to_ps - idle_from_ps) // 2 AS at_ps FROM _idle_spans
)
SELECT
    gap.trace,
    run,
    host,
    gap.device,                -- its plane's name
    idle_from_ps AS start_ps,  -- the end of the op before
    idle_to_ps AS end_ps,      -- the start of the op after
    idle_to_ps - idle_from_ps
        AS duration_ps,        -- how long the device is idle
    before.op AS op_before,    -- as `op` in `ops`
    after.op AS op_after,      -- likewise
    doing.name AS host_event   -- the innermost event of the host's main thread in the gap's middle
FROM gap
ASOF LEFT JOIN _host_activity AS activity USING (trace, at_ps)
JOIN _op_kinds AS before ON before.trace = gap.trace AND before.kind_id = kind_before
JOIN _op_kinds AS after ON after.trace = gap.trace AND after.kind_id = kind_after
LEFT JOIN _kind_facts AS doing ON doing.trace = gap.trace AND doing.kind_id = activity.kind_id
JOIN _traces ON _traces.trace = gap.trace
