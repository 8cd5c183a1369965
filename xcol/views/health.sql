-- One row for each problem with a capture. No row is good news.
-- stored
WITH missing AS (
    SELECT trace, plane_index, metadata_id, 'event' AS dictionary FROM _kind_facts
    WHERE name IS NULL
    UNION
    SELECT trace, plane_index, if(name IS NULL, metadata_id, ref_value::BIT::BIGINT), 'stat'
    FROM _kind_stats
    WHERE name IS NULL OR (value_type = 'ref' AND str_value IS NULL)
),
device_plane AS (
    SELECT trace, sum(event_count) AS events
    FROM _planes LEFT JOIN _lines USING (trace, plane_index)
    WHERE _planes.name SIMILAR TO '/device:(TPU|GPU):.*'
    GROUP BY ALL
),
with_buffers AS (
    SELECT trace, kind_id, is_unattributed
    FROM _op_kinds
    WHERE is_device_op
    QUALIFY bool_or(is_unattributed) OVER (PARTITION BY trace)
),
unattributed AS (
    SELECT trace, sum(self_ps) FILTER (is_unattributed) / nullif(sum(self_ps), 0) AS share
    FROM _self_time_of('with_buffers')
    GROUP BY ALL
),
problem AS (
    FROM _losses
    UNION ALL
    SELECT trace, 'capture_error', unnest(errors) FROM _traces
    UNION ALL
    SELECT trace, 'capture_warning', note
    FROM (SELECT trace, unnest(warnings) AS note FROM _traces)
    WHERE NOT _tells_of_loss(note)
    UNION ALL
    SELECT trace, 'no_device_data',
        'no device plane has events: the device was not used, or its tracer did not start'
    FROM device_plane
    WHERE coalesce(events, 0) = 0
    UNION ALL
    SELECT trace, 'invalid_utf8',
        format('{:,} strings held bytes that are not UTF-8, now U+FFFD', invalid_utf8)
    FROM _traces
    WHERE invalid_utf8 > 0
    UNION ALL
    SELECT trace, 'missing_metadata',
        format('{:,} ids are missing from their dictionaries, so their names are NULL', count(*))
    FROM missing
    GROUP BY trace
    UNION ALL
    SELECT trace, 'mixed_clocks',
        'some lines are in epoch time and some are not, and no capture start relates them: '
            || 'times across the two do not compare'
    FROM _traces
    WHERE mixed_clocks
    UNION ALL
    SELECT trace, 'unattributed_time', format(
        '{:.1f}% of device time is in command buffers, whose kernels name no op and stand '
            || 'under their own names. Capture with '
            || 'XLA_FLAGS=--xla_gpu_enable_command_buffer= to see the ops',
        100 * share
    )
    FROM unattributed
    WHERE share > 0
)
SELECT
    trace,
    run,
    host,
    code,    -- truncated, events_dropped, capture_error, capture_warning, no_device_data, invalid_utf8, missing_metadata, mixed_clocks or unattributed_time
    message  -- what it means for this trace
FROM problem JOIN _traces USING (trace)
