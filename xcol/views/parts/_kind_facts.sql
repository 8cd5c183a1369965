-- One row for each kind: its names, and the stats that the analyses read. A column that ends in
-- _at is the position of a number that varies, to be looked up in _numbers.
-- stored
WITH listed AS (
    SELECT
        trace,
        kind_id,
        list_grade_up(list(_precedence(origin, position))) AS by_precedence,
        list_select(list(name), by_precedence) AS names,
        list_select(list(nullif(str_value, '')), by_precedence) AS texts,
        list_select(
            list(if(varies, NULL, coalesce(int_value, uint_value::BIT::BIGINT))), by_precedence
        ) AS numbers,
        list_select(list(if(varies, position, NULL)), by_precedence) AS places,
        any_value(bytes_value) FILTER (name = 'memory_access_breakdown') AS memory_access_breakdown
    FROM _kind_stats
    WHERE name IN (
        'hlo_op', 'hlo_module', 'hlo_category', 'tf_op', 'level 0', 'name', 'source', 'shape',
        'shape_with_layout', 'kernel_details', 'program_id', 'flops', 'bytes_accessed',
        'memory_access_breakdown', 'allocator_name', 'index_on_host', 'device_ordinal',
        'data_type', 'step_name', '_r', '_pt', '_ct', '_p', '_c', 'correlation_id', 'run_id',
        'group_id', 'step_num'
    )
    GROUP BY trace, kind_id
)
SELECT
    _kind_names.*,
    _named(texts, names, 'hlo_op') AS hlo_op,
    _named(texts, names, 'hlo_module') AS hlo_module,
    _named(texts, names, 'hlo_category') AS hlo_category,
    coalesce(_named(texts, names, 'tf_op'), _named(texts, names, 'level 0')) AS tf_op,
    _named(texts, names, 'name') AS op_path,
    _named(texts, names, 'source') AS source,
    _named(texts, names, 'shape') AS shape,
    _named(texts, names, 'shape_with_layout') AS shape_with_layout,
    _named(texts, names, 'kernel_details') AS kernel_details,
    _named(texts, names, 'data_type') AS data_type,
    _named(texts, names, 'step_name') AS step_name,
    coalesce(
        _named(texts, names, 'allocator_name'), _named(numbers, names, 'index_on_host')::VARCHAR,
        _named(numbers, names, 'device_ordinal')::VARCHAR
    ) AS allocator,
    as_unsigned(_named(numbers, names, 'program_id')) AS program_id,
    _named(numbers, names, 'flops') AS flops,
    _named(numbers, names, 'bytes_accessed') AS bytes_accessed,
    memory_access_breakdown,
    _named(numbers, names, '_r') AS root_level,
    _named(numbers, names, '_pt') AS producer_type,
    _named(numbers, names, '_ct') AS consumer_type,
    _named(places, names, '_p') AS producer_at,
    _named(places, names, '_c') AS consumer_at,
    _named(places, names, 'correlation_id') AS correlation_at,
    _named(places, names, 'run_id') AS run_at,
    _named(places, names, 'group_id') AS group_at,
    _named(places, names, 'step_num') AS step_num_at
FROM _kind_names LEFT JOIN listed USING (trace, kind_id)
