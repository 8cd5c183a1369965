-- A stat's value where an event has several.
(value, origin, "position") AS arg_min_null(value, _precedence(origin, "position"))
