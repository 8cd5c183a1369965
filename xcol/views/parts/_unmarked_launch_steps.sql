-- One row for each launch whose step needs no marker: a group of the file's own, or a run of the
-- main program.
-- stored
-- only if: FROM _op_links WHERE method <> 'marker'
-- columns: trace VARCHAR, device_no INTEGER, link VARCHAR, link_program UBIGINT, bits BIGINT
-- columns: start_ps BIGINT, end_ps BIGINT, timeline UBIGINT, step BIGINT
WITH unmarked AS (
    FROM _op_links
    WHERE link = 'group' AND is_device_op
        OR (trace, link_program) IN (SELECT (trace, program_key) FROM _main_programs)
),
launch AS MATERIALIZED (FROM _launches_of('unmarked')),
run AS (FROM launch WHERE link = 'run'),
numbered AS (
    SELECT trace, group_id AS bits, min(step) AS step
    FROM _markers
    WHERE has_own_number AND group_id IS NOT NULL
    GROUP BY ALL
)
SELECT launch.*, coalesce(numbered.step, bits) AS step
FROM launch LEFT JOIN numbered USING (trace, bits)
-- Among numbered steps, a group without a marker is other work, and its id no step number.
WHERE link = 'group' AND (numbered.step IS NOT NULL OR trace NOT IN (SELECT trace FROM numbered))
UNION ALL
FROM _in_step_order('run')
