"""From an event's bytes to its kind, and to whether it is an op."""

from typing import Final

import cython
from cython.cimports.libc.stdint import int32_t, int64_t, uint64_t
from cython.cimports.libc.string import memset

from xcol.decode.native.intern import IdFlags, Interner, empty_interner, free_interner, intern, mix
from xcol.decode.native.kinds import VARIES, KindHead, KindStat, add_text
from xcol.decode.native.memory import Vector, append, append_zeros, extend, release, reserve
from xcol.decode.native.messages import check_value_count
from xcol.decode.native.patterns import (
    FITS_NOTHING,
    MOST_BLANKS,
    Blank,
    Number,
    Pattern,
    add_pattern,
    fits,
)
from xcol.decode.native.rows import HAS_DEVICE_CLOCK, IS_AGGREGATE, IS_OP
from xcol.decode.native.wire import LENGTH_DELIMITED, Cursor, cursor_over, read_delimited
from xcol.decode.native.xevent import Head, StatValue, next_stat, read_stat
from xcol.generated.fields import (
    XEVENT_NUM_OCCURRENCES,
    XSTAT_DOUBLE_VALUE,
    XSTAT_INT64_VALUE,
    XSTAT_UINT64_VALUE,
)

# What a stat, or an event's metadata, means to the decoder. decode/roles.py assigns these.
STAYS_IN_KIND: Final = 1
MARKS_OP: Final = 2
VETOES_OP: Final = 4
DEVICE_OFFSET: Final = 8
DEVICE_DURATION: Final = 16

# Which events of a line are ops.
NO_OPS: Final = 0
ALL_OPS: Final = 1
MARKED_OPS: Final = 2

SLOT_COUNT: Final = 1 << 15
# Past this a finder starts afresh, as stats that never repeat would fill any table.
FINDER_BYTES: Final = 4 << 20
LONG_EVENT_BYTES: Final = 1 << 16


@cython.final
@cython.cclass
class LineContext:
    """What decoding needs to know of a line."""

    plane_index: int32_t
    line_index: int32_t
    timeline: int32_t
    base_ps: int64_t
    ops: cython.int
    stat_roles: IdFlags
    event_roles: IdFlags

    def __init__(
        self,
        plane_index: int,
        line_index: int,
        timeline: int,
        base_ps: int,
        ops: int,
        stat_roles: IdFlags,
        event_roles: IdFlags,
    ):
        self.plane_index = plane_index
        self.line_index = line_index
        self.timeline = timeline
        self.base_ps = base_ps
        self.ops = ops
        self.stat_roles = stat_roles
        self.event_roles = event_roles


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def setting_of(head: Head, line: LineContext) -> uint64_t:
    """What the events of a pattern share besides their metadata id and their stats."""
    return cython.cast(uint64_t, line.line_index + 1) << 8 | head.data_tag


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def slot_after(kind: uint64_t, metadata_id: uint64_t) -> uint64_t:
    return (kind * 40503 + metadata_id) % SLOT_COUNT


@cython.cfunc
@cython.nogil
def check_stat_count(event: Cursor) -> cython.int:
    """Before they are parsed, as each then takes ten times its bytes."""
    unused: Head = Head(0, 0, 0, 0)
    count: int64_t = 0
    while next_stat(cython.address(event), cython.address(unused)):
        read_delimited(cython.address(event))
        count += 1
    with cython.gil:
        check_value_count(count)
    return 0


@cython.final
@cython.cclass
class KindFinder:
    """Serves one batch at a time, and keeps what it has learned for the next."""

    with_stats: cython.bint
    line_index: int32_t
    kinds: Interner
    trace_ids: Vector  # of those kinds, as far as the KindTable has given any
    patterns: Vector  # the first fits nothing
    pattern_offsets: Vector  # for each kind
    # Guesses, as offsets of patterns: by an event's metadata id, and also by the kind before it.
    latest: int32_t[SLOT_COUNT]
    following: int32_t[SLOT_COUNT]
    # Of the event in hand.
    key: Vector
    numbers: Vector
    blanks: Vector

    def __init__(self, with_stats: cython.bint):
        """Without stats, no event is an op."""
        self.with_stats = with_stats
        append_zeros(cython.address(self.patterns), cython.sizeof(Pattern))
        reserve(cython.address(self.numbers), MOST_BLANKS * cython.sizeof(Number))

    def __dealloc__(self):
        free_interner(cython.address(self.kinds))
        release(cython.address(self.trace_ids))
        release(cython.address(self.patterns))
        release(cython.address(self.pattern_offsets))
        release(cython.address(self.key))
        release(cython.address(self.numbers))
        release(cython.address(self.blanks))

    def begin(self, line: LineContext) -> None:
        """For a batch that begins on this line. What other lines taught is of no use there."""
        is_full: cython.bint = max(self.patterns.size, self.kinds.text.size) > FINDER_BYTES
        if is_full or line.line_index != self.line_index:
            self.line_index = line.line_index
            empty_interner(cython.address(self.kinds))
            self.trace_ids.size = self.pattern_offsets.size = 0
            self.patterns.size = cython.sizeof(Pattern)
            memset(self.latest, 0, cython.sizeof(self.latest))
            memset(self.following, 0, cython.sizeof(self.following))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def pattern_at(self, offset: int64_t) -> cython.pointer[Pattern]:
        return cython.cast(cython.pointer[Pattern], self.patterns.data + offset)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def guess(
        self,
        metadata_id: uint64_t,
        setting: uint64_t,
        stats: Cursor,
        kind_before: int32_t,
        with_stats: cython.bint,
    ) -> cython.pointer[Pattern]:
        """A pattern that fits, with the event's numbers in `numbers`; or NULL."""
        numbers = cython.cast(cython.pointer[Number], self.numbers.data)
        latest: cython.pointer[Pattern] = self.pattern_at(self.latest[metadata_id % SLOT_COUNT])
        pattern: cython.pointer[Pattern] = latest
        if with_stats and latest.has_namesakes:
            pattern = self.pattern_at(self.following[slot_after(kind_before, metadata_id)])
        while True:
            if cython.likely(
                pattern.metadata_id == metadata_id
                and pattern.setting == setting
                and (not with_stats or fits(pattern, stats, numbers))
            ):
                return pattern
            if pattern == latest:
                return cython.NULL
            pattern = latest

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def parse(
        self,
        head: cython.pointer[Head],
        at: cython.p_const_uchar,
        end: cython.p_const_uchar,
        kind_before: int32_t,
        line: LineContext,
    ) -> int64_t:
        """Reads the rest of an event. Gives the offset of its pattern, or 0 if it is no event."""
        rest: Cursor = cursor_over(at, end - at)
        if cython.unlikely(end - at > LONG_EVENT_BYTES):
            check_stat_count(rest)
        pattern: Pattern = Pattern(head.metadata_id, setting_of(head[0], line), 0, 0, 0, 0, 0, 0)
        key: cython.pointer[Vector] = cython.address(self.key)
        key.size = self.numbers.size = self.blanks.size = 0
        extend(key, cython.sizeof(KindHead))
        hashed: uint64_t = line.line_index
        roles: cython.int = 0
        position: int32_t = 0
        only_stats_until: cython.p_const_uchar = at
        while next_stat(cython.address(rest), head):
            begin: cython.p_const_uchar = rest.at - 1
            stat: StatValue = read_stat(cython.address(rest))
            only_stats_until = rest.at if begin == only_stats_until else only_stats_until
            role: cython.int = line.stat_roles.find(stat.id).flags
            is_double: cython.bint = stat.tag == XSTAT_DOUBLE_VALUE
            is_integer: cython.bint = stat.tag in (XSTAT_INT64_VALUE, XSTAT_UINT64_VALUE)
            if not is_integer:
                role &= ~(DEVICE_OFFSET | DEVICE_DURATION)
            roles |= role
            if (is_integer or is_double) and not role & STAYS_IN_KIND:
                if role & DEVICE_OFFSET:
                    pattern.device_start = pattern.blank_count
                if role & DEVICE_DURATION:
                    pattern.device_duration = pattern.blank_count
                pattern.blank_count += 1
                self.add_blank(
                    Number(stat.bits, position),
                    Blank(cursor_over(begin, rest.at - begin), stat.span, is_double),
                )
                stat.tag, stat.bits = stat.tag | VARIES, 0
            cython.cast(cython.pointer[KindStat], extend(key, cython.sizeof(KindStat)))[0] = (
                KindStat(stat.id, stat.tag, stat.bits)
            )
            hashed = mix(hashed ^ mix(stat.id) ^ stat.bits) + stat.tag
            if stat.tag & 7 == LENGTH_DELIMITED:
                hashed = add_text(key, stat.span.at, stat.bits, hashed)
            position += 1
        if rest.failed:
            return 0
        pattern.flags = self.flags_of(head[0], roles, line)
        if only_stats_until != end or pattern.flags & IS_AGGREGATE:
            pattern.setting = FITS_NOTHING
        pattern.kind = self.intern_key(head[0], hashed, pattern.flags & IS_OP, line)
        return self.remember(pattern, cursor_over(at, end - at), kind_before)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def add_blank(self, number: Number, blank: Blank) -> cython.int:
        append(cython.address(self.numbers), cython.address(number), cython.sizeof(Number))
        return append(cython.address(self.blanks), cython.address(blank), cython.sizeof(Blank))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def flags_of(self, head: Head, roles: cython.int, line: LineContext) -> cython.int:
        flags: cython.int = IS_AGGREGATE if head.data_tag == XEVENT_NUM_OCCURRENCES else 0
        roles |= line.event_roles.find(head.metadata_id).flags
        is_marked: cython.bint = roles & (MARKS_OP | VETOES_OP) == MARKS_OP
        if self.with_stats and (line.ops == ALL_OPS or (line.ops == MARKED_OPS and is_marked)):
            flags |= IS_OP
            if roles & DEVICE_OFFSET and roles & DEVICE_DURATION:
                flags |= HAS_DEVICE_CLOCK
        return flags

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def intern_key(
        self, head: Head, hashed: uint64_t, is_op: uint64_t, line: LineContext
    ) -> int32_t:
        occurrences: int64_t = head.data if head.data_tag == XEVENT_NUM_OCCURRENCES else 0
        cython.cast(cython.pointer[KindHead], self.key.data)[0] = KindHead(
            line.plane_index, line.line_index, head.metadata_id, head.data_tag, occurrences, is_op
        )
        hashed = mix(mix(hashed ^ mix(head.metadata_id)) ^ occurrences)
        words = cython.cast(cython.pointer[uint64_t], self.key.data)
        return intern(cython.address(self.kinds), words, self.key.size >> 3, hashed)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def remember(self, pattern: Pattern, stats: Cursor, kind_before: int32_t) -> int64_t:
        offset: int32_t = self.patterns.size
        if 4 * pattern.kind == self.pattern_offsets.size:
            append(cython.address(self.pattern_offsets), cython.address(offset), 4)
            blanks = cython.cast(cython.pointer[Blank], self.blanks.data)
            numbers = cython.cast(cython.pointer[Number], self.numbers.data)
            add_pattern(cython.address(self.patterns), pattern, stats, blanks, numbers)
        offset = cython.cast(cython.pointer[int32_t], self.pattern_offsets.data)[pattern.kind]
        latest: cython.pointer[int32_t] = self.latest + pattern.metadata_id % SLOT_COUNT
        if latest[0] != offset and self.pattern_at(latest[0]).setting == pattern.setting:
            self.pattern_at(offset).has_namesakes = True
        latest[0] = self.following[slot_after(kind_before, pattern.metadata_id)] = offset
        return offset
