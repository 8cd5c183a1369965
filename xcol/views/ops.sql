-- One row for each execution of an op, on any platform: the op lines of a TPU or SparseCore, every
-- event of a GPU stream, and XLA's and TensorFlow's ops on the host.
WITH kind AS (
    SELECT _op_kinds.*, run, host FROM _op_kinds JOIN _traces USING (trace)
)
SELECT
    trace,
    run,
    host,
    event_id::BIGINT AS event_id,  -- its row in `events`
    kind.device,         -- its plane's name
    device_type,         -- TPU, GPU or CPU
    program_id,          -- its XLA program
    module,              -- that program's name
    op,                  -- the HLO instruction, else the TensorFlow op, else the kernel's own name
    category,            -- the HLO opcode or kind of fusion, or the TensorFlow op's type
    shape,               -- of its result; for a TensorFlow op, of its inputs
    framework_op,        -- the path of the JAX or TensorFlow op, as written
    scope,               -- that path less its last part and jit, shard_map, jvp and transpose
    is_backward,         -- whether the path is that of a gradient
    source,              -- the innermost frame, as file:line
    kernel,              -- the event's name on a GPU
    step,                -- NULL outside any step
    start_ps,            -- on the ordinary clock
    end_ps,              -- on the ordinary clock
    duration_ps,         -- on a TPU's device clock where the event has it
    self_ps,             -- the duration less that of the ops inside it
    flops,               -- of one execution; only TPU traces record them
    bytes_accessed,      -- in one execution; only TPU traces record them
    kind.is_collective,  -- whether it communicates with other devices
    kind.is_device_op,   -- false for the host's ops in a trace that has an accelerator's
    kind.is_wait,        -- whether it is a *-done, infeed or outfeed op
    _wall_ns(origin_ns, start_ps)
        AS wall_ns       -- the start in epoch time; NULL if the trace has no wall clock
FROM _stepped_ops JOIN kind USING (trace, kind_id)
