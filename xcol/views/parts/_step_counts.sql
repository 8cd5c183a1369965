-- One row for each trace that has steps: how many are counted. It spares a ranking their times.
-- stored
SELECT trace, count(*) AS steps
FROM (SELECT trace, step FROM _device_step_spans UNION SELECT trace, step FROM _step_markers)
WHERE _is_selected(step)
GROUP BY ALL
