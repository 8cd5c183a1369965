"""Finds the parts of a trace, or says why it is none. It runs while pyarrow is still loading."""

import codecs
from collections.abc import Callable
from concurrent.futures import Executor
from itertools import chain, groupby
from typing import NamedTuple

from xcol import limits
from xcol.decode import _native
from xcol.decode.threads import all_at_once
from xcol.errors import TraceError
from xcol.generated import fields
from xcol.sources.content import Content, SharedFile

# About what one batch holds: large enough for a row group, small enough for bounded memory.
# Columns get blocks of a power of two, and rows that are carried over need some of that room.
BATCH_EVENTS = 60 << 10
BATCH_BYTES = 4 << 20
WINDOW_BYTES = 256 << 10
SHARE_BYTES = 384 << 20  # outlined in about the time that the imports take
SPACE_TAGS = {
    fields.XSPACE_PLANES,
    fields.XSPACE_ERRORS,
    fields.XSPACE_WARNINGS,
    fields.XSPACE_HOSTNAMES,
}
Span = tuple[int, int]


class WrongGuessError(Exception):
    """A trace that was skimmed is not as it seemed."""


class Run(NamedTuple):
    """Neighbouring events, or dictionary entries."""

    start: int
    end: int
    size: int  # how many
    first_offset: int  # above last_offset if all are aggregates
    last_offset: int
    is_usual: bool  # its events have their fields in the usual order, and no others
    is_guess: bool  # its end, size and offsets are, and decoding will tell


class Part(NamedTuple):
    """A line and its events, or a plane and its dictionaries."""

    parent: int  # the index of a line's plane, or of a plane's record
    header: tuple[int, bytes]  # its offset, and its other fields
    runs: list[Run]


class Index(NamedTuple):
    headers: list[tuple[int, bytes]]  # of each record
    planes: list[Part]
    lines: list[Part]
    truncated_at: int | None


def window_on(file: SharedFile) -> _native.Window:
    return _native.Window(file, WINDOW_BYTES)


def read_run(file: SharedFile, run: Run) -> _native.Buffer:
    buffer = _native.allocate(run.end - run.start)
    file.read_into(run.start, memoryview(buffer))
    return buffer


def may_skim(content: Content) -> bool:
    # The lines of Riegeli records go on from one another, which rules out guessed counts.
    return not content.is_riegeli and content.plain.size > _native.RUNS_WORTH_SKIMMING * BATCH_BYTES


def index_trace(
    content: Content,
    pool: Executor,
    threads: int,
    salvage: bool = False,
    meanwhile: Callable[[], object] = lambda: None,
    skim: bool = False,
) -> Index:
    """`meanwhile` runs on this thread while others pass over the events."""
    if content.packed.size == 0 or (content.plain.size == 0 and not content.cut_off):
        raise TraceError(
            "is empty. The profiler leaves an empty file when a trace passes 2 GB: "
            "capture fewer steps."
        )
    outliner = _outliner(content)
    headers: list[tuple[int, bytes]] = []
    planes: list[Part] = []
    line_spans: list[Span] = []
    line_planes: list[int] = []
    cut_off = content.cut_off
    try:
        for record, (record_start, record_end) in enumerate(content.records):
            try:
                [(plane_spans, _, header)] = outliner.spaces([(record_start, record_end)])
            except _native.TruncatedError as error:
                at = error.args[0]
                if content.is_riegeli or content.plain.read(at, at + 1)[0] not in SPACE_TAGS:
                    raise
                [(plane_spans, _, header)] = outliner.spaces([(record_start, at)])
                cut_off = True
            headers.append((record_start, header))
            outlines = outliner.planes(plane_spans)
            for (start, _), (spans, runs, header) in zip(plane_spans, outlines, strict=True):
                line_spans += spans
                line_planes += [len(planes)] * len(spans)
                planes.append(Part(record, (start, header), list(map(Run._make, runs))))
            _native.check_part_count(len(planes) + len(line_spans))
        shares = _shares(line_spans, threads)

        def outline(share: list[Span]) -> list:
            return _outliner(content, skim).lines(share)

        with all_at_once(pool, outline, shares) as outlined:
            meanwhile()
            lines = [
                Part(plane, (start, header), list(map(Run._make, runs)))
                for plane, (start, _), (_, runs, header) in zip(
                    line_planes, line_spans, chain.from_iterable(outlined), strict=True
                )
            ]
    except _native.MalformedError as error:
        raise malformed(content, error) from None
    parts = chain(headers, (part.header for part in chain(planes, lines)))
    _native.check_header_bytes(sum(len(header) for _, header in parts))
    if cut_off:
        _refuse_impostors(content)
        if not (salvage and planes):
            advice = "Copy it again" + (
                ", or convert with --salvage to keep what is whole" * bool(planes)
            )
            raise TraceError(
                f"is truncated: it ends at byte {content.packed.size:,}, mid-message. {advice}."
            )
    return Index(headers, planes, lines, content.packed.size if cut_off else None)


def _outliner(content: Content, skims: bool = False) -> _native.Outliner:
    return _native.Outliner(window_on(content.plain), BATCH_EVENTS, BATCH_BYTES, skims)


def _shares(line_spans: list[Span], threads: int) -> list[list[Span]]:
    """Few, as each waits for the GIL; and while they are short, one less than there are threads."""
    total = line_spans[-1][1] if line_spans else 0
    size = max(BATCH_BYTES, min(SHARE_BYTES, total // max(threads - 1, 1) + 1))
    return [list(share) for _, share in groupby(line_spans, key=lambda span: span[0] // size)]


def malformed(content: Content, error: _native.MalformedError) -> TraceError:
    _refuse_impostors(content)
    if content.plain.read(0, 1)[0] not in SPACE_TAGS:
        return not_a_trace(content)
    cause = "it does not parse"
    if isinstance(error, _native.TruncatedError):
        cause = "a length runs past the end of its message"
    elif isinstance(error, _native.EndlessGroupError):
        cause = f"a group does not end within xcol's limit of {limits.GROUP_BYTES >> 20} MiB"
    return TraceError(
        f"is damaged, or is not an XPlane trace: near byte {error.args[0]:,}, {cause}. "
        "Copy it again."
    )


def not_a_trace(content: Content) -> TraceError:
    _refuse_impostors(content)
    return TraceError("is not an XPlane trace. Give the *.xplane.pb file that the profiler wrote.")


def _refuse_impostors(content: Content) -> None:
    """Names the files that are often taken for a trace."""
    try:
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(content.plain.read(0, 4096))
    except UnicodeDecodeError:
        return
    if text.startswith("version https://git-lfs"):
        raise TraceError("is a Git LFS pointer, not the trace itself. Run `git lfs pull`.")
    if "\ufffd" in text:
        raise TraceError(
            "was saved as text: its bytes were replaced by EF BF BD, which cannot be undone. "
            "Copy the original again, as binary."
        )
    if len(text.strip()) > 1 and "".join(text.split()).isprintable():
        if text.lstrip().startswith(("{", "[")):
            raise TraceError(
                "is JSON, such as a viewer's trace.json export, not an XPlane trace. "
                "Give the *.xplane.pb file beside it."
            )
        raise TraceError(
            "is text, not an XPlane trace. Give the *.xplane.pb that the profiler wrote."
        )
