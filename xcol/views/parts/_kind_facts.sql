-- One row for each kind: its names, and the stats that the analyses read. A column that ends in
-- _at is the position of a number that varies, to be looked up in _numbers.
-- stored
WITH chosen AS (
    SELECT
        trace, kind_id, name,
        _first_value(position, origin, position) AS place,
        _first_value(varies, origin, position) AS varies,
        nullif(_first_value(str_value, origin, position), '') AS text,
        _first_value(coalesce(int_value, uint_value::BIT::BIGINT), origin, position) AS number,
        _first_value(bytes_value, origin, position) AS bytes
    FROM _kind_stats
    WHERE name IN (
        'hlo_op', 'hlo_module', 'hlo_category', 'tf_op', 'level 0', 'name', 'source', 'shape',
        'shape_with_layout', 'kernel_details', 'program_id', 'flops', 'bytes_accessed',
        'memory_access_breakdown', 'allocator_name', 'index_on_host', 'device_ordinal',
        'data_type', 'step_name', '_r', '_pt', '_ct', '_p', '_c', 'correlation_id', 'run_id',
        'group_id', 'step_num'
    )
    GROUP BY ALL
),
facts AS (
    SELECT
        trace,
        kind_id,
        map(list(name), list(text)) AS texts,
        map(list(name), list(if(varies, NULL, number))) AS numbers,
        map(list(name), list(if(varies, place, NULL))) AS places,
        any_value(bytes) FILTER (name = 'memory_access_breakdown') AS memory_access_breakdown
    FROM chosen
    GROUP BY ALL
)
SELECT
    _kind_names.*,
    texts['hlo_op'] AS hlo_op,
    texts['hlo_module'] AS hlo_module,
    texts['hlo_category'] AS hlo_category,
    coalesce(texts['tf_op'], texts['level 0']) AS tf_op,
    texts['name'] AS op_path,
    texts['source'] AS source,
    texts['shape'] AS shape,
    texts['shape_with_layout'] AS shape_with_layout,
    texts['kernel_details'] AS kernel_details,
    texts['data_type'] AS data_type,
    texts['step_name'] AS step_name,
    coalesce(
        texts['allocator_name'], numbers['index_on_host']::VARCHAR,
        numbers['device_ordinal']::VARCHAR
    ) AS allocator,
    as_unsigned(numbers['program_id']) AS program_id,
    numbers['flops'] AS flops,
    numbers['bytes_accessed'] AS bytes_accessed,
    memory_access_breakdown,
    numbers['_r'] AS root_level,
    numbers['_pt'] AS producer_type,
    numbers['_ct'] AS consumer_type,
    places['_p'] AS producer_at,
    places['_c'] AS consumer_at,
    places['correlation_id'] AS correlation_at,
    places['run_id'] AS run_at,
    places['group_id'] AS group_at,
    places['step_num'] AS step_num_at
FROM _kind_names LEFT JOIN facts USING (trace, kind_id)
