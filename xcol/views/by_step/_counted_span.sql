-- One row for each trace: from the first selected step's marker or work to the end of the last's.
-- stored
SELECT trace, min(start_ps) AS first_ps, max(end_ps) AS last_ps
FROM (
    SELECT trace, step, start_ps, end_ps FROM _device_step_spans
    UNION ALL
    SELECT trace, step, start_ps, end_ps FROM _step_markers
)
WHERE _is_selected(step)
GROUP BY ALL
