-- device_time, with each time also as a share of the span.
SELECT
    run,
    host,
    device,
    span_ps,
    busy_ps,
    busy_ps / nullif(span_ps, 0) AS busy_share,
    idle_ps,
    idle_ps / nullif(span_ps, 0) AS idle_share,
    wait_ps,
    wait_ps / nullif(span_ps, 0) AS wait_share,
    collective_ps,
    exposed_collective_ps,
    exposed_collective_ps / nullif(span_ps, 0) AS exposed_share
FROM device_time
WHERE _is_chosen(device, true)
