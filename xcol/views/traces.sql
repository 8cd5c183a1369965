-- One row for each trace file.
SELECT
    trace,
    run,
    host,
    path,           -- where the file was when it was converted
    size_bytes,     -- of that file
    start_time_ns,  -- the origin of its times, in epoch time; NULL if the trace has no wall clock
    stop_time_ns,   -- when the capture ended, in epoch time
    event_count,    -- how many events it holds
    errors,         -- the profiler's errors
    warnings,       -- the profiler's warnings
    hostnames       -- the host names that the profiler recorded
FROM _traces
