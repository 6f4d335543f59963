"""Learn a trot from nothing, with CMA-ES in the Gymnasium environment: `learn_to_walk.py [GENERATIONS]`.

Each joint follows a sine wave. The search finds the waves in random seas, and is judged in others.
"""

import sys

import gymnasium
import numpy as np
from cmaes import CMA

ROBOTS, STEPS = 16, 400
worlds = gymnasium.make_vec("bathypod.gym:bathypod/Walk-v0", ROBOTS, robot="motor", randomise=True)


def episodes(weights, seeds):
    """Return each robot's mean reward and mean speed over 8 s, with its row of weights. A fall forfeits the rest."""
    worlds.reset(seed=seeds)
    names = worlds.unwrapped.robots[0].joint_names
    # Left and right move alike, half a cycle apart.
    waves = weights[:, 1:].reshape(-1, 4, 2)[
        :, [2 * (name[1] == "h") + name.endswith("ankle") for name in names]
    ]
    waves *= [[1 if name[0] == "l" else -1] for name in names]
    totals, upright = np.zeros((2, ROBOTS)), np.ones(ROBOTS, bool)
    for step in range(STEPS):
        phases = 2 * np.pi * np.exp(weights[:, :1]) * 0.02 * step
        actions = waves[..., 0] * np.sin(phases) + waves[..., 1] * np.cos(phases)
        _, rewards, fell, _, info = worlds.step(actions)
        totals += upright * np.array([rewards, info["speed"]])
        upright &= ~fell
        if not upright.any():
            break
    return totals / STEPS


def main(generations=25):
    search = CMA(np.zeros(9), sigma=0.3, population_size=ROBOTS, seed=0)
    for generation in range(generations):
        tried = np.array([search.ask() for _ in range(ROBOTS)])
        rewards, _ = episodes(tried, seeds=[generation] * ROBOTS)
        search.tell(list(zip(tried, -rewards, strict=True)))
    for name, weights in (("start", np.zeros(9)), ("learnt", search.mean)):
        reward, speed = episodes(np.tile(weights, (ROBOTS, 1)), seeds=1000).mean(axis=1)
        print(f"{name}: reward {reward:.3f} a step, {speed:z.3f} m/s of 0.2, in {ROBOTS} unseen seas")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
