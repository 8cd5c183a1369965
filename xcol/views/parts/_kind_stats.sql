-- One row for each stat of a kind, its own or from its metadata. Where `varies` is set, the values
-- are placeholders for those in _numbers.
WITH held AS (
    SELECT * EXCLUDE (own), own.varies AS varies, struct_pack(
        metadata_id := own.metadata_id,
        double_value := own.double_value,
        uint64_value := own.uint64_value,
        int64_value := own.int64_value,
        str_value := own.str_value,
        bytes_value := own.bytes_value,
        ref_value := own.ref_value,
        compressed_str_value := own.compressed_str_value
    ) AS stat
    FROM (
        SELECT
            trace, kind_id, plane_index, is_op, 'event' AS origin,
            unnest(range(len(stats)))::INTEGER AS position, unnest(stats) AS own
        FROM _kinds
    )
    UNION ALL
    SELECT
        trace, kind_id, plane_index, is_op, 'metadata',
        unnest(range(len(entry.stats)))::INTEGER, false, unnest(entry.stats)
    FROM _kinds JOIN _event_metadata AS entry USING (trace, plane_index, metadata_id)
)
FROM _resolved('held')
