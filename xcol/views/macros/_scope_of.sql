-- A framework op's path, less its last part and JAX's transformations.
(path) AS nullif(array_to_string(list_filter(
    string_split(
        _unwrap(_unwrap(_unwrap(regexp_replace(
            regexp_replace(split_part(path, ';', 1), '(^|/)[^/\[]*(\[[^\]]*\])?$', ''),
            '\bp?jit\(([^()]|\([^()]*\))*\)', '', 'g'
        )))),
        '/'
    ),
    lambda part: part NOT IN ('', 'shard_map')
), '/'), '')
