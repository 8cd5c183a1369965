-- One row for each launch in a trace whose steps are marked.
-- stored
-- only if: FROM _op_links WHERE method = 'marker'
-- columns: trace VARCHAR, device_no INTEGER, link VARCHAR, link_program UBIGINT, bits BIGINT
-- columns: start_ps BIGINT, end_ps BIGINT, timeline UBIGINT
WITH marked AS (FROM _op_links WHERE method = 'marker')
FROM _launches_of('marked')
