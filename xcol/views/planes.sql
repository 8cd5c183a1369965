-- One row for each plane: a device, the host, or a holder of metadata.
SELECT
    trace,
    run,
    host,
    plane_index,   -- its position in the file; metadata ids mean something only within it
    record_index,  -- the Riegeli record that holds it; 0 in a plain file
    id,            -- as in the file, where ids repeat
    name           -- such as /device:TPU:0 or /host:CPU
FROM _planes JOIN _traces USING (trace)
