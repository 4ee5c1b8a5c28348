"""JAX's checks, for every kind of device. The references are NumPy's, in float64."""

from __future__ import annotations

import importlib.metadata
import time
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

if TYPE_CHECKING:
    from resources.checks.runner import Context, Said


def _random(*shape: int) -> Any:
    return np.random.default_rng(sum(shape)).standard_normal(shape)


def _put(ctx: Context, values: Any, dtype: Any = np.float32) -> Any:
    return jax.device_put(np.asarray(values).astype(dtype), jax.devices(ctx.device)[ctx.index])


def _agree(ctx: Context, name: str, found: Any, reference: Any, limit: float = 1e-4) -> str:
    ctx.ran_on(found.block_until_ready())
    return ctx.agree(
        name, float(np.abs(np.asarray(found).astype(np.float64) - reference).max() / np.abs(reference).max()), limit
    )


def _matmul(left: Any, right: Any) -> Any:
    # By default a GPU multiplies in TF32, which would hide a real loss of precision.
    return jnp.matmul(left, right, precision="highest")


def jax_build(ctx: Context) -> Said:
    names = [(one.metadata["Name"] or "").lower().replace("_", "-") for one in importlib.metadata.distributions()]
    plugin = any(name.startswith(f"jax-{ctx.device}") for name in names) or ctx.device in importlib.metadata.version(
        "jaxlib"
    )
    if ctx.device != "cpu" and not plugin:
        ctx.fail(
            "jax {version} was built without support for {device}",
            "cpu-only-build",
            version=jax.__version__,
            device=ctx.device,
        )
    found = jax.devices(ctx.device)
    if len(found) < ctx.count:
        ctx.fail("jax sees {found} of {count} devices", "driver-not-loaded", found=len(found), count=ctx.count)
    if ctx.device != "cpu" and jax.default_backend() == "cpu":
        ctx.fail("jax would run on the CPU unless told otherwise; see JAX_PLATFORMS", "cpu-only-build")
    return ctx.say("jax {version} on {kind}", version=jax.__version__, kind=found[0].device_kind)


def jax_kernel(ctx: Context) -> Said:
    values = _random(4096)
    found = jax.jit(lambda x: x * 3 + 1)(_put(ctx, values))
    return ctx.say("Relative error {error}", error=_agree(ctx, "3x + 1", found, values * 3 + 1))


def jax_matmul(ctx: Context) -> Said:
    left, right = _random(192, 256), _random(256, 160)
    return ctx.say(
        "Relative error {error}", error=_agree(ctx, "matmul", _matmul(_put(ctx, left), _put(ctx, right)), left @ right)
    )


def jax_convolution(ctx: Context) -> Said:
    images, kernels = _random(4, 8, 20, 20), _random(16, 8, 3, 3)
    windows = np.lib.stride_tricks.sliding_window_view(images, (3, 3), axis=(2, 3))
    found = jax.lax.conv(_put(ctx, images), _put(ctx, kernels), (1, 1), "VALID", precision="highest")
    return ctx.say(
        "Relative error {error}",
        error=_agree(ctx, "conv", found, np.einsum("nchwij,ocij->nohw", windows, kernels), 1e-3),
    )


def _loss(weights: Any, inputs: Any, targets: Any) -> Any:
    return jnp.mean((jnp.tanh(_matmul(inputs, weights)) - targets) ** 2)


_loss_and_gradient = jax.jit(jax.value_and_grad(_loss))


def _problem() -> tuple[Any, Any, Any]:
    inputs = _random(128, 8)
    return _random(8, 4) / 10, inputs, np.tanh(inputs @ _random(8, 5)[:, :4] / 3)


def jax_backward(ctx: Context) -> Said:
    weights, inputs, targets = _problem()
    outputs = np.tanh(inputs @ weights)
    expected = inputs.T @ (2 * (outputs - targets) * (1 - outputs**2)) / targets.size
    _value, found = _loss_and_gradient(*(_put(ctx, one) for one in (weights, inputs, targets)))
    return ctx.say("Relative error {error}", error=_agree(ctx, "grad", found, expected))


def jax_half(ctx: Context) -> Said:
    limits = {"float16": 5e-3}
    capability = getattr(jax.devices(ctx.device)[ctx.index], "compute_capability", "8.0")
    if ctx.device != "cuda" or float(capability) >= 8:
        limits["bfloat16"] = 3e-2
    left, right = _random(64, 96), _random(96, 48)
    errors = []
    for name, limit in limits.items():
        product = _put(ctx, left, jnp.dtype(name)) @ _put(ctx, right, jnp.dtype(name))
        errors.append(f"{name} {_agree(ctx, name, product, left @ right, limit)}")
    return ctx.say("Relative error {error}", error=", ".join(errors))


def jax_training(ctx: Context) -> Said:
    weights, inputs, targets = (_put(ctx, one) for one in _problem())
    losses = []
    for _step in range(40):
        loss, gradient = _loss_and_gradient(weights, inputs, targets)
        weights = weights - gradient
        losses.append(float(loss))
    ctx.ran_on(weights)
    if not 0 < losses[-1] < losses[0] / 3:
        ctx.fail(
            "The loss went from {first} to {last}", "wrong-result", first=f"{losses[0]:.3g}", last=f"{losses[-1]:.3g}"
        )
    return ctx.say("The loss went from {first} to {last}", first=f"{losses[0]:.3g}", last=f"{losses[-1]:.3g}")


def jax_jit(ctx: Context) -> Said:
    def function(values: Any) -> Any:
        return (jnp.sin(values) * values).sum(axis=1)

    if jax.config.jax_disable_jit:
        ctx.fail("Nothing was compiled: JAX_DISABLE_JIT is set")
    values = _put(ctx, _random(32, 64))
    return ctx.say(
        "Relative error {error}",
        error=_agree(ctx, "jax.jit", jax.jit(function)(values), np.asarray(function(values), np.float64)),
    )


def jax_numpy(ctx: Context) -> Said:
    values = np.arange(1, 13, dtype=np.float32)
    _agree(ctx, "NumPy", _put(ctx, values), values, 0)
    return ctx.say("NumPy {version}", version=np.__version__)


def jax_devices(ctx: Context) -> Said:
    devices, values = jax.devices(ctx.device)[: ctx.count], _random(ctx.count, 1024)
    for device in devices:
        _agree(ctx, "copy", jax.device_put(_put(ctx, values), device), values)
    total = jax.pmap(lambda part: jax.lax.psum(part, "all"), "all", devices=devices)(values.astype(np.float32))
    _agree(ctx, "all-reduce", total, np.broadcast_to(values.sum(axis=0), values.shape))
    return ctx.say("{count} devices, through {way}", count=ctx.count, way="psum")


def jax_speed(ctx: Context) -> Said:
    size = 512 if ctx.device == "cpu" else 2048
    matrix = _put(ctx, np.ones((size, size)))
    _matmul(matrix, matrix).block_until_ready()
    started, rounds = time.perf_counter(), 0
    while time.perf_counter() - started < 0.2:
        product, rounds = _matmul(matrix, matrix).block_until_ready(), rounds + 1
    gflops = f"{2 * size**3 * rounds / (time.perf_counter() - started) / 1e9:.0f}"
    _agree(ctx, "matmul", product, np.float64(size))
    memory = jax.devices(ctx.device)[ctx.index].memory_stats()
    if not memory or "bytes_limit" not in memory:
        return ctx.say("{gflops} GFLOP/s in float32", gflops=gflops)
    used, total = memory.get("peak_bytes_in_use", 0) >> 20, memory["bytes_limit"] >> 20
    return ctx.say(
        "{gflops} GFLOP/s in float32; the checks used {used} of {total} MiB", gflops=gflops, used=used, total=total
    )
