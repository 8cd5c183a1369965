"""Profile a small JAX training run on the CPU. Needs only JAX: `pip install jax`.

With no options it makes `train.xplane.pb`, beside this file. The trace names no folder and no
machine, so it can be shared.
"""

import argparse
import socket
import tempfile
import time
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

Weights = list[jax.Array]


def loss(weights: Weights, x: jax.Array, y: jax.Array, slow: bool) -> jax.Array:
    for index, weight in enumerate(weights):
        with jax.named_scope(f"layer{index}"):
            x = jnp.tanh(x @ weight)
            if slow and index == len(weights) // 2:
                x = jnp.sort(x, axis=-1)
    with jax.named_scope("loss"):
        return jnp.mean((x - y) ** 2)


@partial(jax.jit, static_argnames="slow")
def train_step(weights: Weights, x: jax.Array, y: jax.Array, slow: bool) -> Weights:
    gradients = jax.grad(loss)(weights, x, y, slow)
    with jax.named_scope("optimizer"):
        return [weight - 0.01 * slope for weight, slope in zip(weights, gradients, strict=True)]


def profile(options: argparse.Namespace) -> bytes:
    """Compile and warm up, then trace the steps."""
    random = np.random.default_rng(0)

    def matrix(rows: int) -> jax.Array:
        return 0.1 * jnp.asarray(random.normal(size=(rows, options.width)), jnp.float32)

    weights = [matrix(options.width) for _ in range(options.layers)]
    step = partial(train_step, x=matrix(options.batch), y=matrix(options.batch), slow=options.slow)
    for _ in range(5):
        weights = jax.block_until_ready(step(weights))

    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            for number in range(options.steps):
                with jax.profiler.StepTraceAnnotation("train", step_num=number):
                    weights = jax.block_until_ready(step(weights))
                if options.sleep:
                    with jax.profiler.TraceAnnotation("wait_for_input"):
                        time.sleep(options.sleep)
        return next(Path(folder).rglob("*.xplane.pb")).read_bytes()


def anonymous(trace: bytes) -> bytes:
    """Rename the machine to `host`. Its name is XSpace's last field, so it ends the file."""

    def field(name: bytes) -> bytes:
        return bytes([4 << 3 | 2, len(name)]) + name

    machine = field(socket.gethostname().encode())
    if not trace.endswith(machine):
        raise SystemExit("The trace does not end with this machine's name: cannot remove it.")
    return trace.removesuffix(machine) + field(b"host")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("-o", "--output", type=Path, default=Path(__file__).with_name("train.xplane.pb"))
    add("--steps", type=int, default=20, help="steps to trace")
    add("--layers", type=int, default=4, help="layers of the network")
    add("--width", type=int, default=256, help="units in a layer")
    add("--batch", type=int, default=128, help="examples in a step")
    add("--slow", action="store_true", help="add a sort to the middle layer")
    add("--sleep", type=float, default=0, metavar="SECONDS", help="host wait between steps")
    options = parser.parse_args()

    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_hlo_source_file_canonicalization_regex", r".*[/\\]")
    options.output.write_bytes(anonymous(profile(options)))


if __name__ == "__main__":
    main()
