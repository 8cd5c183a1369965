-- A close lower bound on the bytes of the events, so that too large a slice is refused at once.
WITH constant AS (
    -- A head has a tag and a length; a number has those, and a tag for its value.
    SELECT kind, sum((strlen(label) + strlen(rest)) // 2 + if(position < 0, 2, 3))::BIGINT AS size
    FROM _templates
    GROUP BY ALL
)
SELECT sum(
    size
    + if(has_offset, 1 + _varint_size(start_ps - base_ps), 0)
    + if(duration_ps = 0, 0, 1 + _varint_size(duration_ps))
) + (SELECT coalesce(sum(least(_varint_size(bits), 8)), 0) FROM _picked_numbers)
FROM _picked JOIN constant USING (kind) JOIN _wire_kinds USING (kind);
