"""The DQN trainer's checks. They use the trainer as shipped, so the user's edits do not change the proof."""

from __future__ import annotations

import copy
import os
from typing import TYPE_CHECKING, Any, Callable

import numpy as np
import torch
import train_dqn

if TYPE_CHECKING:
    from resources.checks.runner import Context, Said

# The NPU turns NaN into 0, so a finite loss proves little: every operator is compared by itself.
OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "linear": lambda a, b: torch.nn.functional.linear(a, b, b[:, 0]),
    "relu": lambda a, b: torch.relu(a) + b,
    "add": lambda a, b: a + b + 1,
    "subtract": lambda a, b: 1 - a - b,
    "multiply": lambda a, b: a * b * 0.5,
    "divide": lambda a, b: a / (b * b + 1) / 3,
    "sqrt": lambda a, b: torch.sqrt(a * a + b * b + 1),
    "max": lambda a, b: (a + b).max(dim=1).values.detach() + (a * b).sum(dim=1),
    "sum": lambda a, b: (a * b).sum(dim=1),
    "mean": lambda a, b: (a * a + b * b).mean(),
}


def _compare(ctx: Context, name: str, found: list[Any], expected: list[Any]) -> str:
    ctx.ran_on(*found)
    errors = [
        float((one.detach().cpu() - other.detach()).abs().max() / other.detach().abs().max())
        for one, other in zip(found, expected)
    ]
    return ctx.agree(name, float(np.max(errors)), 2e-2 if ctx.device == "npu" else 1e-3)


def _with_gradients(operator: Callable[[Any, Any], Any], inputs: Any, device: str) -> list[Any]:
    left, right = (one.clone().to(device).requires_grad_() for one in inputs)
    output = operator(left, right)
    output.sum().backward()
    return [output, left.grad, right.grad]


def _one_update(network: Any, sampled: tuple[Any, ...], device: str) -> list[Any]:
    network = copy.deepcopy(network).to(device)
    optimiser = train_dqn.Adam(network.parameters(), 1e-3)
    loss = train_dqn.td_loss(network, network, train_dqn.to_device(sampled, 2, device), 0.99)
    loss.backward()
    optimiser.step()
    return [loss, *(weights.grad for weights in network.parameters()), *network.parameters()]


def dqn_operators(ctx: Context) -> Said:
    device = ctx.torch_device()
    train_dqn.prepare_device(train_dqn.Settings(device=device))
    torch.manual_seed(0)
    inputs, errors = torch.randn(2, 16, 16), []
    for name, operator in OPERATORS.items():
        print(f"operator {name}")
        errors.append(
            _compare(
                ctx, name, _with_gradients(operator, inputs, device), _with_gradients(operator, inputs.double(), "cpu")
            )
        )
    random = np.random.default_rng(0)
    sampled = (*random.standard_normal((2, 64, 4), np.float32), *random.integers(2, size=(3, 64)).astype(np.float32))
    network = train_dqn.make_network(4, 2)
    errors.append(_compare(ctx, "update", _one_update(network, sampled, device), _one_update(network, sampled, "cpu")))
    return ctx.say(
        "{count} operators and a whole update; relative error {error}",
        count=len(OPERATORS),
        error=max(errors, key=float),
    )


def dqn_training(ctx: Context, seed: int = 0) -> Said:
    device, random = ctx.torch_device(), np.random.default_rng(seed)
    chance = train_dqn.mean_return(lambda _state: int(random.integers(2)), 50, seed=0)
    settings = train_dqn.Settings(
        device, 12_000, seed, evaluate_every=250, stop_at=8 * chance, checkpoints=os.path.join(ctx.scratch, "dqn")
    )
    threads = torch.get_num_threads()
    network, curve = train_dqn.train(settings)
    torch.set_num_threads(threads)
    ctx.ran_on(*network.parameters())
    ctx.plot(
        "Return on CartPole",
        "steps",
        [step for step, _score in curve],
        [score for _step, score in curve],
        chance,
        "random policy",
    )
    # On episodes that played no part in choosing the best network.
    score = train_dqn.mean_return(train_dqn.greedy(network, device), 10, seed=20_000)
    figures: dict[str, Any] = {"score": f"{score:.0f}", "steps": curve[-1][0], "chance": f"{chance:.0f}"}
    if not score >= 4 * chance:
        ctx.fail("Return {score} after {steps} steps; a random policy gets {chance}", **figures)
    return ctx.say("Return {score} after {steps} steps; a random policy gets {chance}", **figures)
