-- One row for each device and linking number in a part of _op_links: the ops that share it.
(links) AS TABLE
SELECT
    trace,
    device_no,
    link,
    link_program,
    bits,
    min(start_ps) AS start_ps,
    max(end_ps) AS end_ps,
    arg_min(timeline, start_ps) AS timeline
FROM _numbered_events(links)
GROUP BY ALL
