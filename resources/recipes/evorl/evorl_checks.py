"""EvoRL's checks: the right code, and a short run of the printed start command."""

from __future__ import annotations

import os
import runpy
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from unittest import mock

if TYPE_CHECKING:
    from resources.checks.runner import Context, Said

ROLLOUT = 32
SHORTER = [
    f"rollout_length={ROLLOUT}",
    f"minibatch_size={ROLLOUT}",
    "reuse_rollout_epochs=1",
    "env.max_episode_steps=50",
    "agent_network.actor_hidden_layer_sizes=[16]",
    "agent_network.critic_hidden_layer_sizes=[16]",
]


def evorl_source(ctx: Context) -> Said:
    import evorl

    found = os.path.realpath(evorl.__file__ or "")
    if not ctx.source or not found.startswith(os.path.join(os.path.realpath(ctx.source), "")):
        ctx.fail("EvoRL comes from {found}, not from {source}", found=found, source=ctx.source)
    return ctx.say("{path}", path=os.path.dirname(found))


def _compile_side_by_side(workflow: Any, state: Any) -> None:
    """Training then finds its two large programs compiled. Whatever fails here fails there too, and is reported."""
    with ThreadPoolExecutor() as pool:
        for name in ("step", "evaluate"):
            with suppress(Exception):
                pool.submit(getattr(type(workflow), name).lower(workflow, state).compile)


def _train(ctx: Context) -> tuple[Any, Any]:
    """Runs the start command for two iterations, and returns the workflow's state before and after.

    It runs in this process, which has loaded JAX and EvoRL already and can see where the arrays are.
    """
    import hydra

    _python, script, *arguments = shlex.split(ctx.next[0])
    script, states = os.path.join(ctx.source, script), []
    with hydra.initialize_config_dir(os.path.join(ctx.source, "configs"), version_base=None):
        config = hydra.compose("config", arguments)
    workflow = hydra.utils.get_class(config.workflow_cls)
    learn = workflow.learn

    def watched(self: Any, state: Any) -> Any:
        _compile_side_by_side(self, state)
        states.extend([state, learn(self, state)])
        return states[-1]

    arguments += [*SHORTER, f"total_timesteps={2 * ROLLOUT * config.num_envs}"]
    arguments += ["hydra.run.dir=${oc.env:LABREADY_SCRATCH}/evorl"]  # hydra would misread some paths if given in place
    command = mock.patch.multiple(sys, argv=[script, *arguments], path=[os.path.dirname(script), *sys.path])
    variables = mock.patch.dict(os.environ, LABREADY_SCRATCH=ctx.scratch, HYDRA_FULL_ERROR="1")
    with command, variables, mock.patch.object(workflow, "learn", watched):
        runpy.run_path(script, run_name="__main__")
    if not states:
        ctx.fail("{script} ended without training", script=script)
    return states[0], states[-1]


def evorl_ppo(ctx: Context) -> Said:
    import jax
    import numpy as np

    # Nearly all of this check's time on the CPU would go into optimising code that then runs twice.
    jax.config.update("jax_disable_most_optimizations", ctx.device == "cpu")
    first, last = _train(ctx)
    before, after = (jax.tree.leaves(state.agent_state.params) for state in (first, last))
    # Nothing is placed on a device here: the check sees where the project's own defaults put the work.
    ctx.ran_on(*after)
    moved = float(np.max([np.abs(np.asarray(new) - np.asarray(old)).max() for new, old in zip(after, before)]))
    steps = int(np.max(last.metrics.sampled_timesteps))
    if not (0 < moved < np.inf and steps > 0):
        ctx.fail("{steps} steps, weights moved by {moved}", "wrong-result", steps=steps, moved=moved)
    return ctx.say("{steps} steps, weights moved by {moved}", steps=steps, moved=f"{moved:.1e}")
