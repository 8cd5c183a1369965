-- One row for each plane that has ops, or a TPU's frames. Sorting by its number is several times
-- as fast as by its name.
-- stored
SELECT
    trace,
    plane AS device,
    row_number() OVER (ORDER BY trace, plane)::INTEGER AS device_no,
    -- Where a trace has an accelerator's ops, those of the host only feed it.
    plane LIKE '/device:%'
        OR NOT bool_or(plane LIKE '/device:%' AND bool_or(is_op)) OVER (PARTITION BY trace)
        AS is_device_op
FROM _kind_facts
WHERE is_op OR plane LIKE '/device:TPU:%'
GROUP BY trace, plane
