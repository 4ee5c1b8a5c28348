"""EvoRL's checks: the right code, and real PPO steps."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from resources.checks.runner import Context, Said

SMALL_PPO = [
    "agent=ppo",
    "env=brax/inverted_pendulum",
    "num_envs=4",
    "rollout_length=32",
    "minibatch_size=32",
    "reuse_rollout_epochs=1",
    "num_eval_envs=2",
    "eval_episodes=2",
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


def evorl_ppo(ctx: Context) -> Said:
    import hydra
    import jax
    import numpy as np

    with hydra.initialize_config_dir(os.path.join(ctx.source, "configs"), version_base=None):
        config = hydra.compose("config", SMALL_PPO)
    config.output_dir = ctx.scratch
    config.checkpoint.enable = False
    # Nothing is placed on a device here: the check sees where the project's own defaults put the work.
    workflow = hydra.utils.get_class(config.workflow_cls).build_from_config(config, enable_jit=True)
    state = workflow.init(jax.random.PRNGKey(0))
    before = [np.array(leaf) for leaf in jax.tree.leaves(state.agent_state.params)]
    for _step in range(2):
        metrics, state = workflow.step(state)
    after = jax.tree.leaves(state.agent_state.params)
    ctx.ran_on(*after)
    moved = float(np.max([np.abs(np.asarray(new) - old).max() for new, old in zip(after, before)]))
    loss, steps = float(metrics.loss), int(state.metrics.sampled_timesteps)
    if not (0 < moved < np.inf and np.isfinite(loss) and steps == 2 * 4 * 32):
        ctx.fail(
            "{steps} steps, loss {loss}, weights moved by {moved}", "wrong-result", steps=steps, loss=loss, moved=moved
        )
    return ctx.say(
        "{steps} steps, loss {loss}, weights moved by {moved}", steps=steps, loss=f"{loss:.3g}", moved=f"{moved:.1e}"
    )
