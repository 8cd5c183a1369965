-- One row for each launch that belongs to a step.
-- stored
SELECT launch.*, coalesce(marker.step, bits) AS step
FROM _launches AS launch
LEFT JOIN (
    SELECT trace, group_id AS bits, min(step) AS step FROM _markers WHERE has_own_number GROUP BY ALL
) AS marker USING (trace, bits)
WHERE link = 'group_id'
    -- Among numbered steps, a group without a marker is other work, and its id no step number.
    AND (marker.step IS NOT NULL OR trace NOT IN (
        SELECT trace FROM _markers WHERE has_own_number AND group_id IS NOT NULL
    ))
UNION ALL
SELECT launch.*, step
FROM _launches AS launch JOIN _marked_work USING (trace, device, link, link_program, bits)
UNION ALL
SELECT launch.*, row_number() OVER (PARTITION BY launch.trace, device ORDER BY start_ps) - 1
FROM _launches AS launch
JOIN _main_programs AS main
    ON launch.trace = main.trace
    AND link_program = coalesce(main.program_id, 0)
    AND launch.module IS NOT DISTINCT FROM main.module
