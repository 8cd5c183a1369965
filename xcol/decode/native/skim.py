"""Guesses where an event begins, in the middle of a line. Decoding up to there proves it or not."""

from typing import Final

import cython
from cython.cimports.libc.stdint import int64_t

from xcol.decode.native.wire import Cursor, cursor_over, next_is, read_delimited
from xcol.decode.native.xevent import Head, holds_only_stats, read_head
from xcol.generated.fields import XEVENT_OFFSET_PS, XLINE_EVENTS

CONVINCING_EVENTS: Final = 8
MOST_BYTES_TRIED: Final = 1 << 14

# An event that starts later than the one before it; `distance` is 0 if none was found.
Cut = cython.struct(distance=int64_t, offset=int64_t)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def find_cut(data: Cursor) -> Cut:
    skipped: int64_t
    for skipped in range(min(data.end - data.at, MOST_BYTES_TRIED)):
        rest: Cursor = cursor_over(data.at + skipped, data.end - data.at - skipped)
        count: int64_t = 0
        offset: int64_t = 0
        while True:
            field: cython.p_const_uchar = rest.at
            if not next_is(cython.address(rest), XLINE_EVENTS):
                break
            event: Cursor = read_delimited(cython.address(rest))
            head: Head = read_head(cython.address(event))
            if rest.failed or head.data_tag != XEVENT_OFFSET_PS or not holds_only_stats(event):
                break
            if count >= CONVINCING_EVENTS and head.data > offset:
                return Cut(field - data.at, head.data)
            count, offset = count + 1, head.data
        if count >= CONVINCING_EVENTS:
            break
    return Cut(0, 0)
