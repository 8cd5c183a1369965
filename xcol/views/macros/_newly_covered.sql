-- What an interval adds to a union that reaches to `covered_ps`. Intervals come in order of start.
(start_ps, end_ps, covered_ps) AS greatest(end_ps - greatest(start_ps, covered_ps), 0)
