-- One row for each trace that has steps: how many are counted. These are the rows of `steps`,
-- without the cost of finding the work of the marked ones.
-- stored
SELECT trace, count(*) AS steps
FROM (
    SELECT trace, step FROM _step_markers
    UNION
    SELECT trace, step FROM _unmarked_frames JOIN _devices USING (device_no) WHERE is_device_op
)
WHERE _is_selected(step)
GROUP BY ALL
