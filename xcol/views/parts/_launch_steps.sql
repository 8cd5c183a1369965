-- One row for each launch that belongs to a step.
FROM _unmarked_launch_steps
UNION ALL
SELECT launch.*, step
FROM _marked_launches AS launch JOIN _marked_work USING (device_no, link, link_program, bits)
