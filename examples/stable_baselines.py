"""A sealegs curriculum around your own environment and trainer. It needs `pip install stable-baselines3`.

python examples/stable_baselines.py [STEPS]
"""

import sys

import gymnasium
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

import sealegs

# One schedule for all eight environments, so that they pool their evidence.
schedule = sealegs.Schedule({"force_mag": (2.0, 50.0), "gravity": (2.0, 48.0)}, "adr", adr={"buffer": 4})


def make() -> gymnasium.Env:
    return sealegs.Randomized(gymnasium.make("CartPole-v1", max_episode_steps=100), schedule, success_return=100)


model = PPO("MlpPolicy", DummyVecEnv([make] * 8), n_steps=64, batch_size=128, learning_rate=3e-3, seed=0, device="cpu")
model.learn(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
print(schedule.ranges())
