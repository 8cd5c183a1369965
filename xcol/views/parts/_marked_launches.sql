-- One row for each launch in a trace whose steps are marked.
-- stored
WITH marked AS (FROM _op_links WHERE method = 'marker')
FROM _launches_of('marked')
