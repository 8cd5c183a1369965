-- One row for each execution of an op: its times, and what is cheap to know of its kind.
SELECT
    trace,
    event_id,
    kind_id,
    device,
    device_no,
    is_device_op,
    is_collective,
    is_wait,
    coalesce(num_occurrences, 1) AS occurrences,
    if(num_occurrences IS NULL, event.start_ps, NULL) AS start_ps,
    if(num_occurrences IS NULL, event.start_ps + event.duration_ps, NULL) AS end_ps,
    event.duration_ps + device_skew_ps AS duration_ps,
    op_self_ps AS self_ps
FROM _events AS event JOIN _op_kinds USING (trace, kind_id)
