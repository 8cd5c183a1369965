-- One row for each trace. `base` plus an event's or a kind's id is unique among all traces.
CREATE TABLE _windows (
    trace VARCHAR,
    base BIGINT,
    shift_ns BIGINT,  -- its origin, on the clock that the hosts share
    first_ps BIGINT,  -- the chosen time, from its own origin
    stop_ps BIGINT
);
INSERT INTO _windows VALUES $windows;

-- One row for each chosen event. One that overlaps the window is kept whole; an aggregate has no
-- time, so it is in no window.
CREATE TABLE _picked AS
WITH allowed AS (
    SELECT trace, kind_id, base, first_ps, stop_ps, num_occurrences IS NOT NULL AS is_aggregate
    FROM _kind_names JOIN _windows USING (trace)
    WHERE _is_chosen(plane, true) AND $plane_test
)
FROM (
    SELECT base + event_id AS place, base + kind_id AS kind, start_ps, duration_ps
    FROM _events JOIN allowed USING (trace, kind_id)
    WHERE CASE
        WHEN first_ps = -9223372036854775808 AND stop_ps = 9223372036854775807 THEN true
        WHEN is_aggregate THEN false
        ELSE start_ps < stop_ps AND (start_ps >= first_ps OR start_ps + duration_ps > first_ps)
    END
)
WHERE $event_test;
