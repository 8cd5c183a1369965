"""Names each trace's run and host. That takes all the traces, so it is done as a dataset opens."""

import re
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from xcol.sources.discover import TRACE_SUFFIX

TIMESTAMP = re.compile(r"\d{4}([_-]\d\d){5}")
PROFILE_FOLDER = ("plugins", "profile")
# Hosts start and stop a capture a little apart, and their clocks differ.
CAPTURE_SLACK_NS = 5 * 10**9


class _File(NamedTuple):
    trace: str
    folder: tuple[str, ...]
    host: str
    start_ns: int | None
    stop_ns: int

    @property
    def in_profile_folder(self) -> bool:
        return self.folder[-3:-1] == PROFILE_FOLDER


def name_traces(manifests: list[dict[str, Any]]) -> dict[str, tuple[str, str]]:
    """The run and host of each trace."""
    named: defaultdict[str, list[_File]] = defaultdict(list)
    neighbours: defaultdict[tuple, list[_File]] = defaultdict(list)
    for manifest in sorted(manifests, key=lambda manifest: (manifest["path"], manifest["trace"])):
        file = _file(manifest)
        if manifest["run_name"]:
            named[manifest["run_name"]].append(file)
        elif file.folder and TIMESTAMP.fullmatch(file.folder[-1]):
            neighbours[(*file.folder[:-1], None)].append(file)
        else:
            neighbours[file.folder].append(file)
    runs = [run for files in neighbours.values() for run in _captures(files)]
    names = _unique([*named, *_run_names(runs)])
    return {
        file.trace: (name, host)
        for name, run in zip(names, [*named.values(), *runs], strict=True)
        for file, host in zip(run, _host_names(run), strict=True)
    }


def _file(manifest: dict[str, Any]) -> _File:
    *folder, name = manifest["path"].split("/")
    host = TRACE_SUFFIX.sub("", name)
    if host == name:
        host = re.sub(r"(\.[A-Za-z]\w*)?(\.gz)?$", "", name, count=1)
    start = manifest["start_time_ns"]
    stop = manifest["stop_time_ns"] or start or 0
    return _File(manifest["trace"], tuple(folder), host or name, start, stop)


def _captures(files: list[_File]) -> list[list[_File]]:
    """Splits neighbouring files where the wall clock shows separate captures."""
    units: defaultdict[Any, list[_File]] = defaultdict(list)
    for file in files:
        units[file.folder if file.in_profile_folder else file.trace].append(file)
    spans = sorted(((*_span(unit), unit) for unit in units.values()), key=lambda span: span[:2])
    runs: list[list[_File]] = []
    stop_ns, host_stops = 0, dict[str, int]()
    for start, stop, unit in spans:
        # A host cannot begin one capture twice, so there the clock needs no slack.
        again = any(host_stops.get(file.host, start + 1) <= start for file in unit)
        if runs and (start == stop_ns == 0 or (start <= stop_ns + CAPTURE_SLACK_NS and not again)):
            runs[-1] += unit
        else:
            runs.append(list(unit))
            host_stops = {}
        stop_ns = max(stop_ns, stop)
        host_stops |= {file.host: stop for file in unit}
    return runs


def _span(unit: list[_File]) -> tuple[int, int]:
    """When files were captured; (0, 0) if nothing tells."""
    if starts := [file.start_ns for file in unit if file.start_ns is not None]:
        return min(starts), max(file.stop_ns for file in unit)
    if unit[0].folder and TIMESTAMP.fullmatch(unit[0].folder[-1]):
        import calendar

        year, month, *rest = map(int, re.findall(r"\d+", unit[0].folder[-1]))
        if year and 1 <= month <= 12:
            at = calendar.timegm((year, month, *rest)) * 10**9
            return at, at
    return 0, 0


def _run_names(runs: list[list[_File]]) -> list[str]:
    """The folder; XProf's `<sub>/<run>` below the folder that all log folders share."""
    firsts = [run[0] for run in runs]
    log_folders = [file.folder[:-3] for file in firsts if file.in_profile_folder]
    shared = _shared_length(log_folders)
    names = [
        "/".join((*file.folder[shared:-3], file.folder[-1]))
        if file.in_profile_folder
        else (file.folder[-1] if file.folder else "") or "run"
        for file in firsts
    ]
    names = _told_apart(names, [file.folder[:-1] for file in firsts])
    repeats = Counter(names)
    return [
        f"{name}/{file.host}" if repeats[name] > 1 else name
        for name, file in zip(names, firsts, strict=True)
    ]


def _host_names(run: list[_File]) -> list[str]:
    return _unique(_told_apart([file.host for file in run], [file.folder for file in run]))


def _told_apart(names: list[str], folders: list[tuple[str, ...]]) -> list[str]:
    """Where a name repeats, puts the parts of its folder that differ before it."""
    places = defaultdict(list)
    for place, name in enumerate(names):
        places[name].append(place)
    result = list(names)
    for name, same in places.items():
        paths = [folders[place] for place in same]
        head = _shared_length(paths)
        tail = _shared_length([path[head:][::-1] for path in paths])
        for place, path in zip(same, paths, strict=True):
            parts = [
                part
                for part in path[head : len(path) - tail]
                if part and part not in PROFILE_FOLDER
            ]
            result[place] = "/".join((*parts, name))
    # Ranks' timestamp folders differ by chance; they are left out if the rest is enough.
    short = [
        "/".join(p for p in name.split("/")[:-1] if not TIMESTAMP.fullmatch(p)) for name in result
    ]
    short = [
        f"{prefix}/{name.rpartition('/')[2]}".lstrip("/")
        for prefix, name in zip(short, result, strict=True)
    ]
    return short if len(set(short)) == len(set(result)) else result


def _shared_length(paths: list[tuple[str, ...]]) -> int:
    columns = list(zip(*paths, strict=False))
    return next((at for at, column in enumerate(columns) if len(set(column)) > 1), len(columns))


def _unique(names: list[str]) -> list[str]:
    counts: Counter[str] = Counter()
    result = []
    for name in names:
        counts[name] += 1
        result.append(name if counts[name] == 1 else f"{name}#{counts[name]}")
    return result
