-- A stat's value where an event has several: its own before its metadata's, and then the first.
(value, origin, "position")
    AS arg_min_null(value, (origin = 'metadata')::BIGINT * 4294967296 + "position")
