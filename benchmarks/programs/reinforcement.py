"""Reinforcement learning, whose many small kernels keep the host busy."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .parts import mlp
from .program import Size, Step, program

_DISCOUNT, _TRACE_DECAY = 0.99, 0.95


def _advantages(rewards: Tensor, values: Tensor, alive: Tensor) -> Tensor:
    """Generalised advantage estimation. Time runs along the first dimension."""
    advantages = torch.empty_like(rewards)
    later: Tensor | int = 0
    for time in reversed(range(len(rewards))):
        surprise = rewards[time] + _DISCOUNT * alive[time] * values[time + 1] - values[time]
        later = surprise + _DISCOUNT * _TRACE_DECAY * alive[time] * later
        advantages[time] = later
    return advantages


@program("legged_gym's PPO update for 4,096 robots: 5 epochs of 4 minibatches")
def ppo_update(size: Size) -> Step:
    robots, horizon, epochs = size((4096, 24, 5), (16, 24, 1))
    actor, critic = (mlp(235, 512, 256, 128, outputs, activation=nn.ELU) for outputs in (12, 1))
    parameters = [*actor.parameters(), *critic.parameters()]
    optimizer = torch.optim.Adam(parameters, lr=1e-5)
    observations, actions = torch.randn(horizon * robots, 235), torch.randn(horizon * robots, 12)
    rewards, values = torch.randn(horizon, robots), torch.randn(horizon + 1, robots)
    alive = (torch.rand(horizon, robots) > 0.01).float()
    old_log_chances = -actions.square().sum(1) / 2

    def learn_from(rows: Tensor, advantages: Tensor, returns: Tensor) -> Tensor:
        seen, advantage = observations[rows], advantages[rows]
        ratio = (-(actions[rows] - actor(seen)).square().sum(1) / 2 - old_log_chances[rows]).exp()
        objective = torch.minimum(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage).mean()
        loss = functional.mse_loss(critic(seen).squeeze(1), returns[rows]) - objective
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        return loss

    def run() -> Tensor:
        advantages = _advantages(rewards, values, alive)
        returns = (advantages + values[:-1]).flatten()
        advantages = ((advantages - advantages.mean()) / advantages.std()).flatten()
        for _ in range(epochs):
            for rows in torch.randperm(horizon * robots, device=rewards.device).chunk(4):
                loss = learn_from(rows, advantages, returns)
        return loss.detach()

    return Step(
        run, [actor, critic], optimizer.state.clear, lambda loss: (loss, [one.grad for one in parameters])
    )
