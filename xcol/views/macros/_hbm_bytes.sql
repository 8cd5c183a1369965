-- The HBM bytes in a memory_access_breakdown: entries of {1 operation, 2 space (1 is HBM), 3
-- bytes}.
(breakdown) AS list_sum(list_transform(
    regexp_extract_all(hex(breakdown), '0A..(?:08..)?(?:10..)?(?:18(?:[89A-F].)*[0-7].)?'),
    lambda entry: coalesce(list_sum(list_transform(
        regexp_extract_all(regexp_extract(entry, '^0A..(?:08..)?100118(.*)', 1), '..'),
        lambda byte, place: (('0x' || byte)::INTEGER::HUGEINT & 127) << (7 * (place - 1))
    )), 0)
))::BIGINT
