-- Ranks an event's stats of one name: its own before its metadata's, and then the first.
(origin, "position") AS (origin = 'metadata')::BIGINT * 4294967296 + "position"
