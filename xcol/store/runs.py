"""Names each trace's run and host. That takes all the traces, so it is done as a dataset opens."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypeVar

from xcol.sources.discover import TRACE_SUFFIX

TIMESTAMP = re.compile(r"(\d{4})" + r"[_-](\d\d)" * 5)
PROFILE_FOLDER = ("plugins", "profile")
# Hosts start and stop a capture a little apart, and their clocks differ.
CAPTURE_SLACK_NS = 5 * 10**9

Parts = tuple[str, ...]
Item = TypeVar("Item")


class _File(NamedTuple):
    trace: str
    run_name: str | None
    folder: Parts
    log_folder: Parts
    host: str
    start_ns: int | None
    stop_ns: int | None

    @property
    def in_profile_folder(self) -> bool:
        return self.folder[-3:-1] == PROFILE_FOLDER

    @property
    def folder_time_ns(self) -> int | None:
        """In an unknown time zone, so it compares only with other folders' times."""
        if self.folder and (match := TIMESTAMP.fullmatch(self.folder[-1])):
            with suppress(ValueError):
                moment = datetime.strptime(" ".join(match.groups()), "%Y %m %d %H %M %S")
                return int(moment.replace(tzinfo=UTC).timestamp()) * 10**9
        return None


class _Span(NamedTuple):
    start_ns: int
    stop_ns: int
    files: list[_File]  # no clock can part these


def name_traces(manifests: list[dict[str, Any]]) -> dict[str, tuple[str, str]]:
    """The run and host of each trace."""
    files = sorted(map(_file, manifests), key=lambda file: (file.folder, file.host, file.trace))
    named = _groups((file for file in files if file.run_name), lambda file: file.run_name)
    unnamed = _groups((file for file in files if not file.run_name), _neighbourhood)
    found = [run for neighbours in unnamed for run in _captures(neighbours)]
    names = _numbered([*(str(run[0].run_name) for run in named), *_run_names(found)])
    return {
        file.trace: (name, host)
        for name, run in zip(names, named + found, strict=True)
        for file, host in zip(run, _host_names(run), strict=True)
    }


def _file(manifest: dict[str, Any]) -> _File:
    *folder, name = manifest["path"].split("/")
    host = TRACE_SUFFIX.sub("", name)
    if host == name:
        host = re.sub(r"\.(pb|riegeli|bin)(\.gz)?$|\.gz$", "", name, flags=re.IGNORECASE)
    start, log_folder = manifest["start_time_ns"], manifest.get("log_folder")
    return _File(
        manifest["trace"],
        manifest["run_name"],
        tuple(folder),
        tuple(log_folder.split("/")) if log_folder else (),
        host or name,
        start,
        manifest["stop_time_ns"] or start,
    )


def _groups(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _neighbourhood(file: _File) -> Hashable:
    """The same for files of one folder, and for those in sibling timestamp folders."""
    is_timestamp = file.folder and TIMESTAMP.fullmatch(file.folder[-1])
    return (*file.folder[:-1], None) if is_timestamp else file.folder


def _captures(neighbours: list[_File]) -> list[list[_File]]:
    """Splits neighbouring files where the wall clock shows separate captures."""
    units = _groups(neighbours, lambda file: file.folder if file.in_profile_folder else file.trace)
    spans, untimed = _spans(units)
    runs: list[list[_File]] = []
    host_stops: dict[str, int] = {}
    run_stop = 0
    for start, stop, files in sorted(spans, key=lambda span: span[:2]):
        # A host takes part in a capture once, so its return needs no slack to be told.
        returns = any(host_stops.get(file.host, start) < start for file in files)
        if not runs or returns or start > run_stop + CAPTURE_SLACK_NS:
            runs.append([])
            host_stops, run_stop = {}, stop
        runs[-1] += files
        run_stop = max(run_stop, stop)
        host_stops |= {file.host: max(stop, host_stops.get(file.host, stop)) for file in files}
    if len(runs) == 1:
        return [runs[0] + untimed]
    # Nothing tells which of several captures a file without a clock belongs to.
    return [*runs, untimed] if untimed else runs


def _spans(units: list[list[_File]]) -> tuple[list[_Span], list[_File]]:
    """When each unit was captured, and the files of those for which nothing tells."""
    spans, untimed = [], []
    for files in units:
        if times := [time for file in files for time in (file.start_ns, file.stop_ns) if time]:
            spans.append(_Span(min(times), max(times), files))
        else:
            untimed += files
    if untimed and len({files[0].folder for files in units}) > 1:
        return [_Span(at := files[0].folder_time_ns or 0, at, files) for files in units], []
    return spans, untimed


def _run_names(runs: list[list[_File]]) -> list[str]:
    """After each run's first file. Runs of one folder also get that file's host."""
    firsts = [min(run, key=lambda file: (file.folder, file.host)) for run in runs]
    names = _told_apart([_run_name(file) for file in firsts])
    repeats = Counter(names)
    return [
        f"{name}/{file.host}" if repeats[name] > 1 else name
        for name, file in zip(names, firsts, strict=True)
    ]


def _run_name(file: _File) -> tuple[Parts, str]:
    """The folders above the name, and the name: XProf's `<sub>/<run>`, or else the folder's."""
    if not file.in_profile_folder:
        return file.folder[:-1], "".join(file.folder[-1:]) or "run"
    above = file.folder[:-3]
    depth = len(file.log_folder or above)
    return above[:depth], "/".join((*above[depth:], file.folder[-1]))


def _host_names(run: list[_File]) -> list[str]:
    return _numbered(_told_apart([(file.folder, file.host) for file in run]))


def _told_apart(places: list[tuple[Parts, str]]) -> list[str]:
    """Takes folders and names. Where a name repeats, the part of its folder that differs leads."""
    prefixes: dict[tuple[Parts, str], Parts] = {}
    for same in _groups(dict.fromkeys(places), lambda place: place[1]):
        folders = [folder for folder, _ in same]
        # Ranks' timestamp folders differ by chance, so they are left out if the rest is enough.
        timeless = [tuple(p for p in folder if not TIMESTAMP.fullmatch(p)) for folder in folders]
        if len(set(timeless)) == len(timeless):
            folders = timeless
        prefixes.update(zip(same, _differences(folders), strict=True))
    return ["/".join((*prefixes[place], place[1])) for place in places]


def _differences(folders: list[Parts]) -> list[Parts]:
    """Each folder less the start and the end that all share."""
    head = _shared_length(folders)
    rests = [folder[head:] for folder in folders]
    tail = _shared_length([rest[::-1] for rest in rests])
    return [
        tuple(part for part in rest[: len(rest) - tail] if part and part not in PROFILE_FOLDER)
        for rest in rests
    ]


def _shared_length(paths: list[Parts]) -> int:
    columns = list(zip(*paths, strict=False))
    return next((at for at, column in enumerate(columns) if len(set(column)) > 1), len(columns))


def _numbered(names: list[str]) -> list[str]:
    """The last resort for names that still repeat: `vm`, `vm#2`."""
    taken: dict[str, None] = {}
    counts: Counter[str] = Counter()
    for name in names:
        unique = name
        while unique in taken:
            counts[name] += 1
            unique = f"{name}#{counts[name] + 1}"
        taken[unique] = None
    return list(taken)
