-- One row for each timeline, as a thread of the process that is its host's plane. Perfetto takes a
-- `tid` to be unique among all processes, and one that equals a `pid` for its main thread.
CREATE TABLE _threads AS
WITH timeline AS (
    SELECT
        trace,
        base,
        plane,
        line_id,
        num_occurrences IS NOT NULL AS of_aggregates,
        min(min(plane_index)) OVER (PARTITION BY trace, plane) AS plane_order,
        min(line_index) AS line_order
    FROM _picked_kinds
    GROUP BY trace, base, plane, line_id, of_aggregates
),
named AS (
    SELECT
        trace,
        plane.name AS plane,
        line.id AS line_id,
        arg_min(nullif(if(display_name = '', line.name, display_name), ''), line_index) AS name
    FROM _lines AS line JOIN _planes AS plane USING (trace, plane_index)
    GROUP BY ALL
)
SELECT
    trace,
    plane,
    line_id,
    of_aggregates,
    dense_rank() OVER (ORDER BY base, plane_order) AS pid,
    count(*) OVER () + row_number() OVER (ORDER BY base, plane_order, line_order, of_aggregates)
        AS tid,
    concat_ws(' ', if(count(DISTINCT run) OVER () > 1, run, NULL), host, plane) AS process,
    coalesce(name, 'line ' || line_id) || if(of_aggregates, ' (aggregates)', '') AS thread
FROM timeline JOIN named USING (trace, plane, line_id) JOIN _traces USING (trace);

-- Perfetto counts whole nanoseconds. Rounding both ends down keeps what nests nested.
CREATE MACRO _start_ns(start_ps) AS _wall_ns(0, start_ps);
CREATE MACRO _end_ns(start_ps, duration_ps) AS _wall_ns(0, start_ps + greatest(duration_ps, 0));

-- One row for each kind: its thread, and what to add to its times. Perfetto drops an event before
-- 0, so if there is one, all move by as much. Aggregates stand at the start of the first event.
CREATE TABLE _tracks AS
WITH earliest AS (
    SELECT coalesce(min(shift_ns + _start_ns(start_ps)), 0) AS first_ns
    FROM (SELECT kind, min(start_ps) AS start_ps FROM _picked GROUP BY ALL)
    JOIN _picked_kinds USING (kind)
    WHERE num_occurrences IS NULL
)
SELECT
    kind,
    base,
    pid,
    tid,
    of_aggregates,
    if(of_aggregates, first_ns, shift_ns) - least(first_ns, 0) AS shift_ns
FROM (SELECT *, num_occurrences IS NOT NULL AS of_aggregates FROM _picked_kinds)
JOIN _threads USING (trace, plane, line_id, of_aggregates)
CROSS JOIN earliest;

-- The events that last, and so may overlap.
CREATE VIEW _slices AS
SELECT place, tid, _start_ns(start_ps) AS start_ns, _end_ns(start_ps, duration_ps) AS end_ns
FROM _picked JOIN _tracks USING (kind)
WHERE NOT of_aggregates AND end_ns > start_ns;

-- One row for each event that goes on an extra lane.
CREATE TABLE _moved (place BIGINT, lane_tid BIGINT);
