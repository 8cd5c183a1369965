"""The benchmarks' inputs, by name: `python -m benchmarks.inputs [NAME...]` makes them ahead.

Each is made when first needed and kept in XCOL_BENCH_DIR (default `.bench/`); delete one to have it
made anew. TPU and GPU inputs repeat the real samples in XCOL_SAMPLES, and CPU inputs are captured
with the JAX of XCOL_PEERS_PYTHON. Without those they grow from traces that the repository holds,
and their file names say `builtin`.
"""

import gzip
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import seeds, untuned
from benchmarks.repeat import Repeater
from benchmarks.wire import Message, XSpace

ROOT = Path(__file__).resolve().parent.parent
MB = 1_000_000
PLATFORMS = ("cpu", "tpu", "gpu")
SIZES = {"small": MB, "usual": 50 * MB, "large": 300 * MB, "tenfold": 3000 * MB}
SAMPLES = {"tpu": "tpu-v6e/inference.xplane.pb", "gpu": "nvidia-v100/worker0.xplane.pb"}
MODEL = ("--layers=16", "--width=128")
SEED_STEPS = 20


def _read(path: Path) -> Message:
    return XSpace.FromString(path.read_bytes())


def _without_hlo(space: Message) -> Message:
    """xprof-rs gives no overview, memory or roofline while the TPU sample has its HLO protos."""
    planes = [plane for plane in space.planes if plane.name != "/host:metadata"]
    return XSpace(planes=planes, hostnames=space.hostnames)


def _committed() -> Message:
    return _read(ROOT / "data" / "train.xplane.pb")


BUILTIN = {"cpu": _committed, "tpu": seeds.tpu, "gpu": seeds.gpu}
UNTUNED: dict[str, tuple[Callable[[Path, int], None], int]] = {
    "op_names": (untuned.op_names, 200_000),
    "many_lines": (untuned.many_lines, 10_000),
    "huge_line": (untuned.huge_line, 4_000_000),
    "unsorted": (untuned.unsorted, 3_000_000),
    "unique_strings": (untuned.unique_strings, 2_000_000),
    "hlo_protos": (lambda path, size: untuned.hlo_protos(path, size, _committed()), 100 * MB),
}


class Inputs:
    """Finds or makes inputs. With `smoke` they are a thousand times smaller, and all built in."""

    def __init__(self, smoke: bool = False) -> None:
        folder = Path(os.environ.get("XCOL_BENCH_DIR") or ROOT / ".bench").absolute()
        self.folder = folder / "smoke" if smoke else folder
        self.folder.mkdir(parents=True, exist_ok=True)
        settings = {} if smoke else os.environ
        self.peers_python = settings.get("XCOL_PEERS_PYTHON")
        self._samples = settings.get("XCOL_SAMPLES")
        self._divisor = 1000 if smoke else 1

        # For each name: the platform whose seed it grows from, its suffix, and its maker.
        self.recipes: dict[str, tuple[str | None, str, Callable[[Path], object]]] = {}
        for size, amount in SIZES.items():
            for platform in PLATFORMS:
                make = partial(self._grow, platform, self._scaled(amount))
                self.recipes[f"{platform}-{size}"] = (platform, ".xplane.pb", make)
        for name, (maker, amount) in UNTUNED.items():
            make = partial(lambda f, n, path: f(path, n), maker, self._scaled(amount))
            self.recipes[f"untuned-{name}"] = (None, ".xplane.pb", make)
        self.recipes |= {
            "scale-hosts": ("tpu", "", self._hosts),
            "scale-hundred": (None, "", partial(self._small_traces, 100)),
            "scale-thousand": (None, "", partial(self._small_traces, 1000)),
            "scale-single": (None, ".xplane.pb", self._single_trace),
            "scale-gzip": ("tpu", ".xplane.pb.gz", self._gzip),
        }

    def path(self, name: str) -> Path:
        platform, suffix, make = self.recipes[name]
        path = self.folder / f"{name}{suffix}"
        if platform and not path.exists() and not self._is_real(platform):
            path = self.folder / f"{name}-builtin{suffix}"
        return self._keep(path, make)

    def capture(self, path: Path, *options: str) -> None:
        """Profile a fresh JAX run."""
        script = ROOT / "data" / "capture.py"
        subprocess.run([self.peers_python, script, "--output", path, *options], check=True)

    def _keep(self, path: Path, make: Callable[[Path], object]) -> Path:
        """Make `path` if it is missing: whole, or not at all."""
        if not path.exists():
            with tempfile.TemporaryDirectory(prefix=".making-", dir=self.folder) as scratch:
                make(Path(scratch, path.name))
                Path(scratch, path.name).replace(path)
        return path

    def _scaled(self, amount: int) -> int:
        return max(2, amount // self._divisor)

    def _is_real(self, platform: str) -> bool:
        return bool(self.peers_python if platform == "cpu" else self._samples)

    def _seed(self, platform: str, size: int) -> Message:
        """The real trace, if there is one and it fits in `size` bytes."""
        if self._is_real(platform):
            if platform == "cpu":
                path = self._keep(self.folder / "cpu-seed.xplane.pb", self._capture_steps)
            else:
                path = Path(self._samples, "traces", SAMPLES[platform])
            if path.stat().st_size <= size:
                return _without_hlo(_read(path)) if platform == "tpu" else _read(path)
        return BUILTIN[platform]()

    def _capture_steps(self, path: Path, steps: int = SEED_STEPS) -> None:
        self.capture(path, *MODEL, f"--steps={steps}")

    def _grow(self, platform: str, size: int, path: Path) -> None:
        seed = self._seed(platform, size)
        if platform == "cpu" and size == SIZES["large"] and self._is_real(platform):
            seed_bytes = sum(line.ByteSize() for plane in seed.planes for line in plane.lines)
            self._capture_steps(path, SEED_STEPS * size // seed_bytes)
        else:
            Repeater(seed).write(path, size=size)

    def _hosts(self, path: Path) -> None:
        size = self._scaled(SIZES["usual"])
        _write_run(path, self._seed("tpu", size), self._scaled(32), size)

    def _small_traces(self, count: int, path: Path) -> None:
        _write_run(path, _committed(), self._scaled(count), size=0)

    def _single_trace(self, path: Path) -> None:
        """As many events as `scale-thousand`."""
        Repeater(_committed()).write(path, count=self._scaled(1000))

    def _gzip(self, path: Path) -> None:
        with self.path("tpu-large").open("rb") as plain, gzip.open(path, "wb", 6) as packed:
            shutil.copyfileobj(plain, packed)


def _write_run(path: Path, seed: Message, hosts: int, size: int) -> None:
    run, repeater = path / "plugins" / "profile" / "run", Repeater(seed)
    run.mkdir(parents=True)
    for host in range(1, hosts + 1):
        repeater.write(run / f"host{host}.xplane.pb", size=size, variant=host)


def size_of(path: Path) -> int:
    """The bytes in a file, or in all the files of a folder."""
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


if __name__ == "__main__":
    inputs = Inputs()
    for name in sys.argv[1:] or inputs.recipes:
        made = inputs.path(name)
        print(f"{size_of(made) / MB:8.1f} MB  {made}", flush=True)
