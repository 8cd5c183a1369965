-- One row for each kind that has a chosen event.
CREATE TABLE _picked_kinds AS
SELECT base + kind_id AS kind, base, shift_ns, named.* EXCLUDE (name, display_name)
FROM _kind_names AS named JOIN _windows USING (trace)
WHERE base + kind_id IN (SELECT DISTINCT kind FROM _picked);

-- One row for each varying number of a chosen event.
CREATE TABLE _picked_numbers AS
FROM (
    SELECT base + event_id AS place, base + kind_id AS kind, position, bits
    FROM _numbers JOIN _windows USING (trace)
)
WHERE $is_picked;

-- One row for each piece of a kind's events: see templates.sql.
CREATE TABLE _templates (
    kind BIGINT, position INTEGER, value_type VARCHAR, label VARCHAR, rest VARCHAR
);

-- An event's own piece comes before those of its numbers.
CREATE VIEW _picked_heads AS SELECT *, -1 AS position FROM _picked;
