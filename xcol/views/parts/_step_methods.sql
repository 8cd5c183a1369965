-- One row for each trace: the first way to tell its steps that applies.
-- stored
SELECT
    trace,
    CASE
        WHEN trace IN (SELECT trace FROM _op_kinds
            WHERE device_type <> 'CPU' AND group_at IS NOT NULL)
            THEN 'group_id'
        WHEN trace IN (SELECT trace FROM _markers) THEN 'marker'
        WHEN trace IN (SELECT trace FROM _kind_facts
            WHERE plane LIKE '/device:TPU:%' AND line = 'Steps')
            THEN 'steps_line'
        ELSE 'module'
    END AS method
FROM _traces
