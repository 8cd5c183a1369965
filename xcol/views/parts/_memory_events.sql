-- One row for each allocation or release, with its numbers side by side.
WITH kind AS (
    SELECT trace, kind_id FROM _kind_facts
    WHERE name IN ('MemoryAllocation', 'MemoryDeallocation') AND num_occurrences IS NULL
),
field AS (
    SELECT trace, kind_id, position, list_position(
        ['bytes_reserved', 'bytes_allocated', 'bytes_available', 'allocation_bytes',
            'requested_bytes', 'addr'], name
    ) AS place
    FROM _kind_stats SEMI JOIN kind USING (trace, kind_id)
    WHERE varies AND value_type <> 'double' AND place IS NOT NULL
),
number AS (
    SELECT
        trace,
        event_id,
        max(if(place = 1, bits, NULL)) AS bytes_reserved,
        max(if(place = 2, bits, NULL)) AS bytes_allocated,
        max(if(place = 3, bits, NULL)) AS bytes_available,
        max(if(place = 4, bits, NULL)) AS allocation_bytes,
        max(if(place = 5, bits, NULL)) AS requested_bytes,
        max(if(place = 6, bits, NULL)) AS address
    FROM _numbers JOIN field USING (trace, kind_id, position)
    GROUP BY ALL
)
SELECT kind_id, start_ps, trace, event_id, number.* EXCLUDE (trace, event_id)
FROM (FROM _events SEMI JOIN kind USING (trace, kind_id)) LEFT JOIN number USING (trace, event_id)
