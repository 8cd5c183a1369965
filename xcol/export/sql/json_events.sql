-- JSON's readers hold numbers as doubles, so one that a double would spoil is written as text.
CREATE MACRO _json_integer(value) AS
if(value BETWEEN -9007199254740991 AND 9007199254740991, value::VARCHAR, '"' || value || '"');

CREATE MACRO _json_double(value) AS CASE
    WHEN isfinite(value) THEN value::VARCHAR
    WHEN isnan(value) THEN '"NaN"'
    ELSE if(value > 0, '"Infinity"', '"-Infinity"')
END;

CREATE MACRO _json_text(value) AS to_json(value)::VARCHAR;

CREATE MACRO _microseconds(ns) AS concat(ns // 1000, '.', ((1000 + ns % 1000)::VARCHAR)[2:]);

CREATE TABLE _parts AS
WITH named AS NOT MATERIALIZED (
    SELECT kind, pid, name, nullif(display_name, '') AS short_name, metadata_id, num_occurrences
    FROM _picked_kinds
    JOIN _tracks USING (kind)
    LEFT JOIN _event_metadata USING (trace, plane_index, metadata_id)
),
argument AS (
    SELECT
        kind,
        position + if(origin = 'event', 0, 1 << 30) AS position,
        varies,
        value_type,
        coalesce(name, 'stat ' || stat.metadata_id) AS key,
        if(varies, '', coalesce(
            _json_integer(int_value),
            _json_integer(uint_value),
            if(double_value IS NULL, NULL, _json_double(double_value)),
            _json_text(str_value),
            _json_text(base64(bytes_value)),
            'null'
        )) AS value
    FROM _kind_stats AS stat
    JOIN (SELECT trace, kind_id, kind FROM _picked_kinds) USING (trace, kind_id)
),
-- A key may not repeat, so a later stat of one name is numbered.
numbered AS (
    SELECT
        *,
        row_number() OVER (PARTITION BY kind, key ORDER BY position)
        + (key IN ('event_id', 'start_ps', 'duration_ps', 'num_occurrences', 'long_name'))::INTEGER
            AS turn
    FROM argument
)
FROM (
    SELECT
        kind,
        -1 AS position,
        true AS varies,
        NULL::VARCHAR AS value_type,
        concat(
            E',\n{"name":', _json_text(coalesce(short_name, name, 'event ' || metadata_id)),
            ',"pid":', pid, ',"tid":'
        ) AS text
    FROM named
    UNION ALL
    SELECT kind, position, varies, value_type,
        concat(',', _json_text(if(turn = 1, key, concat(key, ' (', turn, ')'))), ':', value)
    FROM numbered
    UNION ALL
    SELECT kind, 2147483647, false, NULL, concat(
        ',"num_occurrences":' || _json_integer(num_occurrences),
        if(short_name <> name, ',"long_name":' || _json_text(name), ''),
        '}}'
    )
    FROM named
)
ORDER BY kind;

CREATE MACRO _json_pieces(first, stop) AS TABLE
WITH timed AS (
    SELECT
        *,
        if(of_aggregates, 0, _start_ns(start_ps)) AS start_ns,
        if(of_aggregates, 0, _end_ns(start_ps, duration_ps)) AS end_ns
    FROM _picked_heads_in(first, stop)
    JOIN _tracks USING (kind)
    LEFT JOIN (FROM _moved WHERE place >= first AND place < stop) USING (place)
)
SELECT
    concat(
        label,
        coalesce(lane_tid, tid),
        ',"ts":', _microseconds(shift_ns + start_ns),
        if(end_ns > start_ns, ',"ph":"X","dur":', ',"ph":"i","s":"t"'),
        if(end_ns > start_ns, _microseconds(end_ns - start_ns), ''),
        ',"args":{"event_id":', place - base,
        -- Where `ts` and `dur` do not say it all.
        CASE
            WHEN of_aggregates THEN ',"duration_ps":' || _json_integer(duration_ps)
            WHEN start_ps % 1000 <> 0 OR duration_ps % 1000 <> 0 OR duration_ps < 0 THEN concat(
                ',"start_ps":', _json_integer(start_ps),
                ',"duration_ps":', _json_integer(duration_ps)
            )
        END,
        rest
    ) AS text,
    place,
    position
FROM timed
UNION ALL
SELECT
    concat(
        label,
        CASE
            WHEN value_type = 'double' THEN _json_double(bits::BIT::DOUBLE)
            WHEN value_type = 'uint64' AND bits < 0 THEN _json_integer(as_unsigned(bits))
            ELSE _json_integer(bits)
        END,
        rest
    ),
    place,
    position
FROM _picked_numbers_in(first, stop);
