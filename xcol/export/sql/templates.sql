-- A format's `_parts` are the texts of each kind by `position`, from -1 for the event's head. Where
-- a part `varies`, its text is only a label for what each event fills in; the constant parts up to
-- the next such one are its `rest`.
INSERT INTO _templates
SELECT
    kind,
    piece,
    any_value(value_type) FILTER (varies),
    any_value(text) FILTER (varies),
    coalesce(string_agg(text, '' ORDER BY position) FILTER (NOT varies), '')
FROM (
    SELECT *, max(position) FILTER (varies) OVER (PARTITION BY kind ORDER BY position) AS piece
    FROM _parts
    WHERE kind >= $first AND kind < $stop
)
GROUP BY kind, piece;
