-- One row for each stretch of a device's time that is known to be a step's. Ops that have no
-- linking number belong to the stretch in which they start.
-- stored
FROM _unmarked_frames
UNION ALL
SELECT device_no, step, start_ps, end_ps
FROM _tpu_frames
JOIN (SELECT device_no, bits AS event_id, step FROM _marked_work WHERE link = 'frame')
    USING (device_no, event_id)
WHERE method = 'marker'
