"""The fields of an XEvent and an XStat: in the order that writers use, and failing that, in any."""

import cython
from cython.cimports.libc.stdint import int64_t, uint64_t

from xcol.decode.native.wire import (
    Cursor,
    cursor_over,
    fail,
    next_is,
    read_delimited,
    read_fixed64,
    read_varint,
    skip_field,
    take_short_varint,
    take_varint,
)
from xcol.generated.fields import (
    XEVENT_DURATION_PS,
    XEVENT_METADATA_ID,
    XEVENT_NUM_OCCURRENCES,
    XEVENT_OFFSET_PS,
    XEVENT_STATS,
    XSTAT_BYTES_VALUE,
    XSTAT_COMPRESSED_STR_VALUE,
    XSTAT_DOUBLE_VALUE,
    XSTAT_INT64_VALUE,
    XSTAT_METADATA_ID,
    XSTAT_REF_VALUE,
    XSTAT_STR_VALUE,
    XSTAT_UINT64_VALUE,
)

# All of an event but its stats. `data_tag` says which member of the oneof `data` is set; 0 is none.
Head = cython.struct(metadata_id=uint64_t, data_tag=uint64_t, data=int64_t, duration=int64_t)
# `tag` says which value it is; 0 is none. `bits` holds a number, or the size of a text.
StatValue = cython.struct(id=uint64_t, tag=uint64_t, bits=uint64_t, span=Cursor)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def read_head(event: cython.pointer[Cursor]) -> Head:
    """The fields that writers put first. It takes none if they overshoot the event."""
    at: cython.p_const_uchar = event.at
    head: Head = Head(0, 0, 0, 0)
    if cython.likely(at[0] == XEVENT_METADATA_ID):
        at += 1
        head.metadata_id = take_short_varint(cython.address(at), event.end)
    if cython.likely(at[0] == XEVENT_OFFSET_PS):
        at += 1
        head.data_tag = XEVENT_OFFSET_PS
        head.data = take_varint(cython.address(at), event.end)
    if at[0] == XEVENT_DURATION_PS:
        at += 1
        head.duration = take_varint(cython.address(at), event.end)
    if cython.unlikely(at > event.end):
        return Head(0, 0, 0, 0)
    event.at = at
    return head


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def holds_only_stats(rest: Cursor) -> cython.bint:
    while rest.at < rest.end and rest.at[0] == XEVENT_STATS:
        if cython.likely(rest.at[1] < 0x80):
            rest.at += 2 + rest.at[1]
        else:
            rest.at += 1
            read_delimited(cython.address(rest))
    return rest.at == rest.end and not rest.failed


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def next_stat(event: cython.pointer[Cursor], head: cython.pointer[Head]) -> cython.bint:
    """Moves past the tag of the event's next stat, if any. Fields on the way go into `head`."""
    while event.at < event.end:
        if cython.likely(next_is(event, XEVENT_STATS)):
            return True
        tag: uint64_t = read_varint(event)
        if tag == XEVENT_STATS:
            return True
        if tag == XEVENT_METADATA_ID:
            head.metadata_id = read_varint(event)
        elif tag in (XEVENT_OFFSET_PS, XEVENT_NUM_OCCURRENCES):
            head.data_tag = tag
            head.data = read_varint(event)
        elif tag == XEVENT_DURATION_PS:
            head.duration = read_varint(event)
        else:
            skip_field(event, tag)
    return False


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def pass_stats(event: cython.pointer[Cursor], head: cython.pointer[Head]) -> cython.bint:
    """Completes `head` with any fields among the stats; True if there were only stats."""
    if cython.likely(holds_only_stats(event[0])):
        return True
    while next_stat(event, head):
        read_delimited(event)
    return False


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def read_stat(event: cython.pointer[Cursor]) -> StatValue:
    span: Cursor = read_delimited(event)
    cursor: cython.pointer[Cursor] = cython.address(span)
    stat: StatValue = StatValue(0, 0, 0, span)
    while span.at < span.end:
        tag: uint64_t = read_varint(cursor)
        at: cython.p_const_uchar = span.at
        if tag == XSTAT_METADATA_ID:
            stat.id = read_varint(cursor)
            continue
        if tag in (XSTAT_INT64_VALUE, XSTAT_UINT64_VALUE, XSTAT_REF_VALUE):
            stat.bits = read_varint(cursor)
        elif tag in (XSTAT_STR_VALUE, XSTAT_BYTES_VALUE, XSTAT_COMPRESSED_STR_VALUE):
            at = read_delimited(cursor).at
            stat.bits = span.at - at
        elif tag == XSTAT_DOUBLE_VALUE:
            stat.bits = read_fixed64(cursor)
        else:
            skip_field(cursor, tag)
            continue
        stat.tag, stat.span = tag, cursor_over(at, span.at - at)
    if span.failed:
        fail(event)
    return stat
