-- One row for each value in a collection of an attached TensorFlow meta graph. Of the five `_list`
-- columns, the one that `kind` names holds the value.
SELECT
    run,
    meta_graph_index,    -- its graph's place in the file, from 0
    tags,                -- that graph's tags, such as serve
    tensorflow_version,  -- the version that wrote that graph
    key,                 -- the collection's name, such as trainable_variables
    kind,                -- node_list, bytes_list, int64_list, float_list or any_list
    position,            -- its place in the collection, from 0
    coalesce(
        node_list, variable_name, asset_filename, any_list,
        int64_list::VARCHAR, try_cast(float_list AS FLOAT)::VARCHAR, try(decode(bytes_list))
    ) AS value,          -- the value as text; for a variable or an asset, its name
    node_list,           -- the name of an op or a tensor
    bytes_list,          -- bytes, often a serialized message
    int64_list,          -- an integer
    float_list,          -- a 32-bit float
    any_list,            -- a message's type, such as tensorflow.GraphDef; its content is not stored
    variable_name,       -- in a collection of variables, such as dense/kernel:0
    initializer_name,    -- the op that sets that variable first
    snapshot_name,       -- the tensor that reads that variable
    trainable,           -- true if that variable says so; old writers leave it out
    regexp_replace(coalesce(variable_name, node_list), ':\d+$', '')
        AS node,         -- the variable's or tensor's name less its output index: its op's name
    if(node IS NULL, NULL, bool_or(key = 'trainable_variables') OVER (
        PARTITION BY run, file, meta_graph_index, node
    )) AS is_trainable,  -- whether that node is in trainable_variables, which is the safer test
    asset_filename,      -- the file of an AssetFileDef
    file                 -- the attached file
FROM _attached_collections
ORDER BY run, file, meta_graph_index, key, position
