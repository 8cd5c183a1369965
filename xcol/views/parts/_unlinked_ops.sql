-- The ops that have no linking number, each in the step of the frame that it starts in; or, on a
-- device without frames, of the marker.
WITH unframed AS (
    SELECT DISTINCT trace, device
    FROM _op_kinds
    SEMI JOIN (FROM _step_methods WHERE method = 'marker') USING (trace)
    ANTI JOIN _tpu_frames USING (trace, device)
    ANTI JOIN _op_links USING (trace, kind_id)
),
stretch AS (
    SELECT trace, device, step, start_ps, end_ps, false AS by_marker FROM _step_frames
    UNION ALL
    SELECT trace, device, step, start_ps, end_ps, true FROM _markers JOIN unframed USING (trace)
)
SELECT op.*, if(op.start_ps < stretch.end_ps OR op.end_ps = stretch.end_ps, step, NULL) AS step, by_marker
FROM (FROM _op_spans ANTI JOIN _op_links USING (trace, kind_id)) AS op
ASOF LEFT JOIN stretch USING (trace, device, start_ps)
