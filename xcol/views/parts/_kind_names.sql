-- One row for each kind: its plane, its line and its name.
SELECT
    trace,
    kind_id,
    plane_index,
    plane.name AS plane,
    line_index,
    line.name AS line,
    line.id AS line_id,
    hash(trace, plane.name, line.id) AS timeline,
    line.base_ps,
    line.is_derived,
    metadata_id,
    entry.name,
    entry.display_name,
    has_offset,
    num_occurrences,
    is_op,
    -- With no capture start, the origin is that of the lines in epoch time, and no other line's.
    CASE WHEN NOT mixed_clocks OR line.timestamp_ns >= 9223372036854775 THEN start_time_ns END
        AS origin_ns
FROM _kinds
JOIN _planes AS plane USING (trace, plane_index)
JOIN _lines AS line USING (trace, plane_index, line_index)
JOIN _traces USING (trace)
LEFT JOIN _event_metadata AS entry USING (trace, plane_index, metadata_id)
