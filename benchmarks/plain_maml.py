"""MAML as it is usually written, one task after another, beside ours. Run this file on an idle machine.

Both have the defaults of `navigation`: one network, context, second-order gradient and batched environment.
"""

import statistics
import time
from contextlib import closing

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Normal

from curriculum.meta_env import MetaEnv
from curriculum.space import Draws
from policies.gradient.network import Plastic
from policies.learners.maml import Maml
from policies.threads import one_torch_thread
from sealegs.config import resolve
from sim.world import World

TURNS = 7


def roll_out(env: MetaEnv, policy: Plastic, context: Tensor, stage: int) -> tuple[Tensor, Tensor]:
    """One episode in each slot. Gives the log-probability and the advantage of each step taken."""
    observation, steps = env.reset()[0], []
    with torch.no_grad():
        while env.live.any():
            seen, live = torch.from_numpy(observation), torch.from_numpy(env.live)
            mean = policy(seen, context.expand(len(seen), -1))
            action = mean + policy.log_spread[stage].exp() * torch.randn_like(mean)
            observation, reward, *_ = env.step(action.numpy())
            steps.append((seen, action, torch.from_numpy(reward).float(), live))
    seen, action, returns, live = map(torch.stack, zip(*steps, strict=True))
    for t in reversed(range(len(returns) - 1)):
        returns[t] += policy.plan.discount * returns[t + 1]
    advantage = (returns - returns.sum(1, keepdim=True) / live.sum(1, keepdim=True))[live]
    mean = policy(seen[live], context.expand(len(advantage), -1))
    log_prob = Normal(mean, policy.log_spread[stage].exp()).log_prob(action[live]).sum(1)
    return log_prob, advantage / (advantage.std() + 1e-8)


def plain_iteration(env: MetaEnv, learner: Maml, tasks: Draws) -> None:
    policy, losses = learner.policy, []
    for task in range(len(tasks)):
        env.set_draws(tasks.take(np.full(env.num_envs, task)))
        context = torch.zeros(policy.plan.actions, requires_grad=True)
        for stage in range(policy.plan.steps + 1):
            log_prob, advantage = roll_out(env, policy, context, stage)
            loss = -(log_prob * advantage).mean()
            losses += [loss] * (stage > 0)
            if stage < policy.plan.steps:
                rate = (policy.log_rate[stage, 0] + 2 * policy.log_spread[stage]).exp()
                context = context - rate * torch.autograd.grad(loss, context, create_graph=True)[0]
    learner.improve(torch.stack(losses).mean(), policy)


@one_torch_thread()
def main() -> None:
    config = resolve(None, {"task": "navigation"})
    world, rollouts, rng = World.create(config), config.learner["rollouts"], np.random.default_rng(0)
    assert config.slots and config.episodes
    space, seconds = world.space({}), dict[str, list[float]](sealegs=[], plain=[])
    with closing(world.make_env(space, config.slots)) as whole, closing(world.make_env(space, rollouts)) as part:
        ours, plain = (Maml(whole, config.episodes, config.learner) for _ in range(2))
        for turn in range(TURNS):
            tasks, began = space.sample(rng, config.slots // rollouts), time.perf_counter()
            ours.iterate(tasks.take(np.arange(config.slots) // rollouts), turn, 0.0)
            seconds["sealegs"].append((between := time.perf_counter()) - began)
            plain_iteration(part, plain, tasks)
            seconds["plain"].append(time.perf_counter() - between)
    rates = {name: 1 / statistics.median(each) for name, each in seconds.items()}
    print("Meta-iterations a second:", rates, f"{rates['sealegs'] / rates['plain']:.1f} times")


if __name__ == "__main__":
    main()
