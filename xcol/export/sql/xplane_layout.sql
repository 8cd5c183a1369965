-- One row for each plane to write. A slice has those with a chosen event, and those that only
-- describe the capture. Planes of one name in several records go into the first of them.
CREATE TABLE _kept_planes AS
WITH numbered AS (
    SELECT *, row_number() OVER (PARTITION BY record_index, name ORDER BY plane_index) AS turn
    FROM _planes SEMI JOIN _picked_kinds USING (trace)
)
SELECT
    *,
    min(plane_index) OVER same AS first_index,
    count(*) OVER same > 1 AS is_merged
FROM numbered
WINDOW same AS (PARTITION BY name, turn)
QUALIFY $is_whole
    OR bool_or(plane_index IN (SELECT plane_index FROM _picked_kinds)) OVER same
    OR bool_and(
        NOT starts_with(name, '/device:')
        AND (trace, plane_index) NOT IN (SELECT (trace, plane_index) FROM _lines)
    ) OVER same;

-- One row for each line to write. Lines of one id in several records go into one, which has the
-- earliest timestamp among those that hold events.
CREATE TABLE _kept_lines AS
SELECT
    first_index,
    list(line_index ORDER BY line_index) AS line_indexes,
    first(base_ps ORDER BY event_count = 0, base_ps, line_index) AS base_ps,
    {
        id: line.id,
        name: first(line.name ORDER BY line.name = '', line_index),
        timestamp_ns: first(timestamp_ns ORDER BY event_count = 0, base_ps, line_index),
        duration_ps: max(duration_ps),
        display_id: first(display_id ORDER BY line_index),
        display_name: first(display_name ORDER BY display_name = '', line_index)
    } AS header
FROM _lines AS line JOIN _kept_planes USING (trace, plane_index)
GROUP BY first_index, line.id, if(is_merged, -1, line_index)
HAVING $is_whole OR bool_or(line_index IN (SELECT line_index FROM _picked_kinds));

-- One row for each dictionary entry of a merged plane.
CREATE TABLE _new_stat_ids (plane_index BIGINT, metadata_id BIGINT, new_id BIGINT);
CREATE TABLE _new_event_ids (plane_index BIGINT, metadata_id BIGINT, new_id BIGINT);
