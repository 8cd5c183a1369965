-- One row for each device: from the first start to the last end of the selected steps.
-- stored
SELECT trace, device, min(start_ps) AS start_ps, max(end_ps) AS end_ps
FROM (
    SELECT trace, device, start_ps, end_ps FROM _device_step_spans WHERE _is_selected(step)
    UNION ALL
    SELECT trace, device, start_ps, end_ps FROM _counted_ops WHERE is_device_op
)
GROUP BY ALL
