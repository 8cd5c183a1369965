"""The datasets and the cache that xcol's jobs work on. They last for one run of the suite."""

import shutil
from pathlib import Path

from benchmarks import process
from benchmarks.inputs import Inputs
from benchmarks.jobs import XCOL, Job


class Workspace:
    """Holds files for one input at a time, as those of a tenfold input take gigabytes."""

    def __init__(self, inputs: Inputs, scratch: Path) -> None:
        self.scratch = scratch
        self._inputs = inputs
        self._folder = scratch / "input"
        self._source: str | None = None

    def paths(self, job: Job, source: str) -> dict[str, Path]:
        """The values of the job's placeholders."""
        if source != self._source:
            shutil.rmtree(self._folder, ignore_errors=True)
            self._folder.mkdir()
            self._source = source
        paths = {"raw": self._inputs.path(source)} if source else {}
        for name in ("dataset", "other"):
            if f"{{{name}}}" in (job.cli or job.python):
                paths[name] = self._convert(paths["raw"], name)
        return paths

    def cache(self, job: Job) -> Path:
        """The job's own cache, which does not exist until the job has run."""
        cache = self._folder / "caches" / job.name
        if not cache.exists():
            shutil.rmtree(cache.parent, ignore_errors=True)
        return cache

    def _convert(self, raw: Path, name: str) -> Path:
        dataset = self._folder / f"{name}.xcol"
        if not dataset.exists():
            if name == "other":  # under another path it is another trace, and shares no cache
                link = self._folder / raw.name
                link.hardlink_to(raw)
                raw = link
            run = process.run([XCOL, "convert", raw, "-o", dataset], self.scratch)
            assert run.status == 0, run.stderr
        return dataset
