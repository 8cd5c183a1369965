-- Epoch time, rounded down; NULL past the year 2262, where an int64 ends.
(origin_ns, start_ps) AS try(origin_ns + start_ps // 1000 - (start_ps % 1000 < 0)::INTEGER)
