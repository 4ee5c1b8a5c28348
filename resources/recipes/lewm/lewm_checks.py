"""LeWM's checks, for stable-worldmodel 0.0.6 and 0.1.1."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

if TYPE_CHECKING:
    from resources.checks.runner import Context, Said

WIDTH, PIXELS = 32, 64
CHECKPOINT_KEY = "encoder.encoder.layer.0.attention.attention.query.bias"


def _swm(ctx: Context) -> Any:
    # It makes folders in its home as it goes, and the user's is no place for a check's files.
    os.environ["STABLEWM_HOME"] = ctx.scratch
    import stable_worldmodel

    return stable_worldmodel


class _OwnModel(torch.nn.Module):  # type: ignore[misc]
    """For 0.0.6, which has no LeWM of its own: the same encoder, and a transformer layer as the predictor."""

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder, self.action_encoder = encoder, torch.nn.Linear(2, WIDTH)
        self.layer = torch.nn.TransformerEncoderLayer(
            WIDTH, 2, 64, dropout=0.0, activation=torch.nn.SiLU(), batch_first=True
        )

    def predictor(self, states: Any, actions: Any) -> Any:
        return self.layer(states + actions)

    def get_cost(self, info: dict[str, Any], candidates: Any) -> Any:
        start, goal = (
            self.encoder(info[key][:, 0, -1].to(candidates)).last_hidden_state[:, :1] for key in ("pixels", "goal")
        )
        samples = candidates.shape[1]
        ends = self.predictor(start.repeat_interleave(samples, 0), self.action_encoder(candidates.flatten(0, 1)))[:, -1]
        return (ends.unflatten(0, (-1, samples)) - goal).square().sum(-1)


def _model(ctx: Context) -> Any:
    from transformers import ViTConfig, ViTModel

    _swm(ctx)
    torch.manual_seed(0)
    config = ViTConfig(
        hidden_size=WIDTH, num_hidden_layers=1, num_attention_heads=2, intermediate_size=64, image_size=PIXELS
    )
    encoder = ViTModel(config, add_pooling_layer=False)
    try:
        from stable_worldmodel.wm.lewm import LeWM, module
    except ModuleNotFoundError as error:
        if error.name != "stable_worldmodel.wm.lewm":
            raise
        return _OwnModel(encoder).eval().requires_grad_(False)
    predictor = module.Predictor(
        num_frames=3, depth=1, heads=2, mlp_dim=64, input_dim=WIDTH, hidden_dim=WIDTH, dim_head=16
    )
    for weights in predictor.parameters():  # some start at zero, which would hide the attention and the actions
        torch.nn.init.normal_(weights, std=0.2)
    return LeWM(encoder, predictor, module.Embedder(input_dim=2, emb_dim=WIDTH)).eval().requires_grad_(False)


def lewm_formats(ctx: Context) -> Said:
    import h5py

    swm = _swm(ctx)
    if not hasattr(swm.data, "HDF5Dataset"):
        ctx.fail("stable_worldmodel has no HDF5Dataset, as happens without hdf5plugin")
    actions = np.arange(12, dtype=np.float32).reshape(6, 2)
    for folder in (ctx.scratch, os.path.join(ctx.scratch, "datasets")):
        os.makedirs(folder, exist_ok=True)
        with h5py.File(os.path.join(folder, "sample.h5"), "w") as file:
            file.update(action=actions, ep_len=np.array([3, 3]), ep_offset=np.array([0, 3]))
    if not np.array_equal(swm.data.HDF5Dataset("sample", cache_dir=ctx.scratch).get_col_data("action"), actions):
        ctx.fail("The HDF5 reader gave back other values than were written", "wrong-result")
    if CHECKPOINT_KEY not in _model(ctx).state_dict():
        ctx.fail("This transformers does not know the published checkpoint's key {key}", key=CHECKPOINT_KEY)
    return ctx.say("A file reads back, and the encoder has the published key names")


def lewm_pusht(ctx: Context) -> Said:
    import gymnasium

    _swm(ctx)
    env = gymnasium.make("swm/PushT-v1", render_mode="rgb_array")
    env.reset(seed=0)
    first = env.render().copy()
    for _step in range(5):
        env.step(np.array([0.8, -0.6], dtype=np.float32))
    last = env.render()
    changed = int((first != last).any(axis=-1).sum())
    if not changed:
        ctx.fail("Five steps changed nothing in the picture")
    return ctx.say(
        "Five steps changed {count} pixels of {width}×{height}",
        count=changed,
        width=last.shape[1],
        height=last.shape[0],
    )


def lewm_plan(ctx: Context) -> Said:
    swm, device = _swm(ctx), ctx.torch_device()
    model, costs = _model(ctx).to(device), []
    get_cost = model.get_cost

    def watched(info: dict[str, Any], candidates: Any) -> Any:
        costs.append(get_cost(info, candidates))
        return costs[-1]

    model.get_cost = watched
    solver = swm.solver.CEMSolver(model, num_samples=16, n_steps=3, topk=4, device=device)
    scale = dict.fromkeys(("pixels", "goal"), lambda image: image.float() / 255)
    policy = swm.policy.WorldModelPolicy(solver, swm.PlanConfig(horizon=3, receding_horizon=3), transform=scale)
    world = swm.World("swm/PushT-v1", num_envs=1, image_shape=(PIXELS, PIXELS), max_episode_steps=6)
    world.set_policy(policy)
    world.evaluate(episodes=1, seed=0)
    ctx.ran_on(*costs)
    if not costs or not all(torch.isfinite(cost).all() for cost in costs) or not costs[0].std() > 0:
        ctx.fail("The planner's costs do not tell its candidates apart", "wrong-result")
    return ctx.say("{count} rounds of 16 candidate plans", count=len(costs))


def lewm_compile(ctx: Context) -> Said:
    predictor = _model(ctx).to(ctx.torch_device()).predictor
    states, actions = torch.randn(2, 4, 3, WIDTH).to(ctx.torch_device())
    with torch.no_grad():
        found, eager = torch.compile(predictor, fullgraph=True)(states, actions), predictor(states, actions)
    ctx.ran_on(found)
    return ctx.say(
        "Relative error {error}",
        error=ctx.agree("torch.compile", float((found - eager).abs().max() / eager.abs().max()), 1e-3),
    )


def lewm_eval(ctx: Context) -> Said:
    # eval.py writes videos and results beside the checkpoint, so it gets a home of links.
    home = os.path.join(ctx.scratch, "home")
    for path in ctx.data.values():
        link = os.path.join(home, os.path.relpath(path, ctx.values["data"]))
        os.makedirs(os.path.dirname(link), exist_ok=True)
        os.symlink(path, link)
    device = ctx.torch_device()
    arguments = [
        "--config-name=pusht.yaml",
        "policy=pusht/lewm",
        "eval.num_eval=1",
        "world.num_envs=1",
        "hydra.run.dir=hydra",
    ]
    arguments += [f"solver.device={device.partition(':')[0]}"]
    arguments += ["solver.num_samples=8", "solver.n_steps=2", "solver.topk=2"] if device == "cpu" else []
    command = [
        sys.executable,
        os.path.join(os.path.dirname(__file__), "run_eval.py"),
        os.path.join(ctx.source, "eval.py"),
        device,
    ]
    env = dict(os.environ, STABLEWM_HOME=home, HYDRA_FULL_ERROR="1")
    done = subprocess.run(
        [*command, *arguments], env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    )
    print(done.stdout)
    rate = re.search(r"'success_rate': (?:np\.float\d+\()?([\d.]+)", done.stdout)
    if done.returncode or not rate:
        ctx.fail("eval.py ended with exit code {code} and no success rate", code=done.returncode)
    for name in done.stdout.rpartition("model ran on:")[2].split("\n")[0].split():
        ctx.ran_at(name)
    if device == "cpu":
        return ctx.say("Success rate {rate}% in one episode, with the planner cut down for the CPU", rate=rate[1])
    return ctx.say("Success rate {rate}% in one episode", rate=rate[1])
