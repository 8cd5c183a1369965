-- What an interval adds, if it counts, to a union that reaches to `covered_ps`. Intervals come in
-- order of start.
(start_ps, end_ps, counts, covered_ps)
    AS if(counts, greatest(end_ps - greatest(start_ps, covered_ps), 0), 0)
