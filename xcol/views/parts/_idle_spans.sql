-- One row for each stretch between two ops in which a device runs none.
SELECT
    trace,
    device,
    max(end_ps) OVER earlier AS idle_from_ps,
    start_ps AS idle_to_ps,
    arg_max(kind_id, end_ps) OVER earlier AS kind_before,
    kind_id AS kind_after
FROM _counted_ops
WHERE is_device_op AND start_ps IS NOT NULL
WINDOW earlier AS (
    PARTITION BY device_no ORDER BY start_ps, end_ps DESC, event_id
    ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
)
QUALIFY idle_to_ps > idle_from_ps
