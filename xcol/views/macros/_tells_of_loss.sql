-- Whether a profiler's error or warning says that events were left out.
(note) AS regexp_matches(
    note, '(?i)drop(ped|s|ping)?\b|discard|too many events|events? (were |are )?lost'
)
