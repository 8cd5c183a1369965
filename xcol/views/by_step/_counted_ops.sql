-- The ops of the selected steps.
SELECT * EXCLUDE (step) FROM _stepped_ops WHERE _is_selected(step)
