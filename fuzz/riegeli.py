"""The Riegeli reader gives records or one clear line, and gives back what the writer was given."""

import io
from contextlib import ExitStack
from unittest.mock import patch

from tests import riegeli_writer as writer
from xcol import limits
from xcol.errors import TraceError
from xcol.sources import riegeli
from xcol.sources.content import Content, SharedFile

MAX_BYTES = 1024


def read(file):
    """The whole records, and whether the file is cut off."""
    with ExitStack() as files:
        content = Content(SharedFile(io.BytesIO(file)), files)
        return [content.plain.read(*span) for span in content.records], content.cut_off


def _ignore_checksum(blocks, _):
    """No mutation would get past the comparison."""
    riegeli.highway_hash(riegeli.HASH_KEY, blocks)


def check(data):
    """The first byte is how far before the end of a block the rest is put, if not 0."""
    gap, data = data[0] if data else 0, data[1:]
    room = writer.BLOCK - len(writer.riegeli(writer.padding(0)))
    filler = [writer.padding(room - gap + 1)] if gap else []
    head = writer.riegeli(*filler)
    at = -len(head) % writer.BLOCK
    file = head + data[:at] + bytes(writer.BLOCK_HEADER) * (len(data) > at) + data[at:]
    with (
        patch.object(riegeli, "_verify", _ignore_checksum),
        patch.object(limits, "EXPANSION_FREE_BYTES", 16 * limits.MIB),
    ):
        try:
            outcome = read(file)
        except TraceError as error:
            assert "\n" not in str(error)
        else:
            assert outcome == read(file), "it read memory that it had not filled"
    # Brotli is slow to write, and the codec makes no difference here.
    records = data.split(b"\x01", 3)
    assert read(writer.riegeli(*filler, writer.records(*records))) == (records, False)


def seeds():
    for codec in writer.CODECS:
        chunk = writer.records(b"record" * 9, b"", bytes(range(40)), codec=codec)
        for gap in (0, 1, 20, 60):
            yield bytes([gap]) + chunk + writer.padding(3) + writer.chunk("m", b"x") + chunk
