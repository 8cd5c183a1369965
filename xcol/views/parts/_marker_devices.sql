-- One row for each device that has markers to go by and no frames.
SELECT trace, device_no
FROM _devices
SEMI JOIN (FROM _step_methods WHERE method = 'marker') USING (trace)
WHERE (trace, device) NOT IN (
    SELECT (trace, plane) FROM _kind_facts WHERE line IN ('XLA Modules', 'Sparse Core Modules')
        AND plane LIKE '/device:TPU:%'
)
