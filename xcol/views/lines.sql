-- One row for each line: a thread, a stream or a row of a device. Lines of one plane that share an
-- id are one timeline.
SELECT
    trace,
    run,
    host,
    plane_index,        -- its plane
    line_index,         -- its position in the file
    id,                 -- as in the file
    name,               -- as in the file
    timestamp_ns,       -- as in the file: relative to the capture's start, or epoch time
    duration_ps,        -- as in the file
    display_id,         -- as in the file
    display_name,       -- as in the file
    _lines.event_count, -- how many events it holds
    is_derived          -- whether a viewer built it from other lines, whose time it repeats
FROM _lines JOIN _traces USING (trace)
