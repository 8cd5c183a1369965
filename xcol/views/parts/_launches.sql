-- One row for each device and linking number: the ops that share it. Run ids repeat across programs.
-- stored
WITH kind AS (FROM _op_links)
SELECT
    trace,
    device,
    is_device_op,
    link,
    if(link = 'run_id', coalesce(program_id, 0), 0) AS link_program,
    bits,
    any_value(module) AS module,
    min(start_ps) AS start_ps,
    max(end_ps) AS end_ps,
    arg_min(timeline, start_ps) AS timeline
FROM _numbered_events('kind')
GROUP BY ALL
