-- One row for each event and stat name. Its columns are named so that no caller's can clash.
SELECT
    trace AS _trace,
    event_id AS _event,
    name AS _name,
    _first_value(int_value, origin, position) AS _int,
    _first_value(uint_value, origin, position) AS _uint,
    _first_value(coalesce(double_value, int_value, uint_value::DOUBLE), origin, position)
        AS _double,
    _first_value(str_value, origin, position) AS _str,
    _first_value(bytes_value, origin, position) AS _bytes
FROM stats
GROUP BY ALL
