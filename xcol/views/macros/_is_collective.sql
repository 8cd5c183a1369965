-- Whether an op talks to other devices: by XLA's opcode, TensorFlow's type, or the kernel's name.
(opcode, is_category, kernel) AS
regexp_full_match(
    opcode,
    '(all-reduce(-scatter)?|all-gather|(ragged-)?all-to-all|reduce-scatter|async-collective'
    || '|collective-(permute|broadcast)|send|recv|psum(-invariant)?|ppermute)'
    || '(-start|-update|-done| fusion)?'
)
OR is_category AND regexp_matches(opcode, '^(collective|nccl|horovod|crossreplicasum)')
OR regexp_matches(kernel, '(?i)^(void )?(nccl|rccl|msccl)')
