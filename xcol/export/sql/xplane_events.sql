CREATE MACRO _renumbered(is_merged, new_id, old_id) AS
if(is_merged, coalesce(new_id, $undefined_id), old_id);

-- One row for each kind: what its events' own fields need.
CREATE TABLE _wire_kinds AS
SELECT
    kind,
    trace,
    kind_id,
    is_merged,
    line_index::BIGINT AS line_index,
    _renumbered(is_merged, new_id, metadata_id) AS event_key,
    num_occurrences,
    line.base_ps,
    num_occurrences IS NULL AND (has_offset OR picked.base_ps <> line.base_ps) AS has_offset
FROM _picked_kinds AS picked
JOIN (SELECT plane_index, is_merged FROM _kept_planes) USING (plane_index)
JOIN (SELECT unnest(line_indexes) AS line_index, base_ps FROM _kept_lines) AS line
    USING (line_index)
LEFT JOIN _new_event_ids USING (plane_index, metadata_id);

CREATE TABLE _parts AS
WITH own AS (
    SELECT
        kind,
        position,
        varies,
        value_type,
        _renumbered(is_merged, named.new_id, stat.metadata_id) AS stat_key,
        CASE value_type
            WHEN 'int64' THEN int_value
            WHEN 'uint64' THEN uint_value::BIT::BIGINT
            WHEN 'double' THEN double_value::BIT::BIGINT
            WHEN 'ref' THEN _renumbered(is_merged, referred.new_id, ref_value::BIT::BIGINT)
        END AS bits,
        CASE value_type
            WHEN 'str' THEN $XSTAT_STR_VALUE
            WHEN 'bytes' THEN $XSTAT_BYTES_VALUE
            WHEN 'compressed_str' THEN $XSTAT_COMPRESSED_STR_VALUE
        END AS tag,
        hex(if(value_type = 'str', encode(str_value), bytes_value)) AS digits
    FROM _kind_stats AS stat
    JOIN _wire_kinds USING (trace, kind_id)
    LEFT JOIN _new_stat_ids AS named
        ON named.plane_index = stat.plane_index AND named.metadata_id = stat.metadata_id
    LEFT JOIN _new_stat_ids AS referred
        ON referred.plane_index = stat.plane_index AND referred.metadata_id = ref_value::BIT::BIGINT
    WHERE origin = 'event'
),
encoded AS MATERIALIZED (
    SELECT kind, position, varies, value_type, concat(
        if(stat_key = 0, '', $XSTAT_METADATA_ID || _varint(stat_key)),
        CASE
            WHEN varies OR value_type IS NULL THEN ''
            WHEN tag IS NULL THEN _number(value_type, bits)
            ELSE tag || _sized(digits)
        END
    ) AS content
    FROM own
)
FROM (
    SELECT kind, -1 AS position, true AS varies, NULL::VARCHAR AS value_type, concat(
        if(event_key = 0, '', $XEVENT_METADATA_ID || _varint(event_key)),
        if(num_occurrences IS NULL, '', $XEVENT_NUM_OCCURRENCES || _varint(num_occurrences))
    ) AS text
    FROM _wire_kinds
    UNION ALL
    SELECT * REPLACE (if(varies, content, $XEVENT_STATS || _sized(content)) AS content) FROM encoded
)
ORDER BY kind;

CREATE MACRO _wire_pieces(first, stop) AS TABLE
WITH number AS MATERIALIZED (
    SELECT
        place,
        position,
        kind,
        concat($XEVENT_STATS, _byte(strlen(content) // 2), content, rest) AS digits
    FROM (
        SELECT *, label || _number(value_type, bits) AS content
        FROM _picked_numbers_in(first, stop)
    )
),
head AS (
    SELECT *, concat(
        label,
        if(has_offset, $XEVENT_OFFSET_PS || _varint(offset_ps), ''),
        if(duration_ps = 0, '', $XEVENT_DURATION_PS || _varint(duration_ps)),
        rest
    ) AS digits
    FROM (
        SELECT *, if(has_offset, start_ps - base_ps, 0) AS offset_ps
        FROM _picked_heads_in(first, stop) JOIN _wire_kinds USING (kind)
    )
),
sized AS (
    SELECT *, (strlen(digits) + coalesce(more, 0)) // 2 AS size
    FROM head
    LEFT JOIN (SELECT place, sum(strlen(digits))::BIGINT AS more FROM number GROUP BY ALL)
        USING (place)
)
SELECT unhex(concat($XLINE_EVENTS, _varint(size), digits)) AS bytes, place, position, line_index
FROM sized
UNION ALL
SELECT unhex(digits), place, position, line_index FROM number JOIN _wire_kinds USING (kind);
