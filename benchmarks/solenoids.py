"""Solenoids against regulators: `muscle` in several seas, and then `solenoids.py [COUNT]` random chains.

The chains are those of `guard.py`. Each runs as it is drawn, with next to no damping, and again with enough in its
joints to give every mode 1 % of the critical.
"""

import sys
from dataclasses import replace

import numpy as np
from gate import NOISE
from guard import DURATION, setup
from joblib import Parallel, delayed
from scipy.linalg import eigh

from bathypod import ComputationError, InputError, bench, walk
from bathypod.control.muscles.tuning import _air_spring
from bathypod.stability.statics import Statics

BUMPS = [["seabed.roughness=3 cm", f"seabed.seed={seed}"] for seed in range(5)]
SEAS = {
    "flat": ([[]], 0.0),
    "turning at 0.05 rad/s": ([[]], 0.05),
    "noisy sensors": ([[NOISE]], 0.0),
    "3 cm of bumps": (BUMPS, 0.0),
    "all three": ([[NOISE, *each] for each in BUMPS], 0.05),
    "valves of 8 ms": ([["valves.switching_time=8 ms", "valves.least_pulse=8 ms"]], 0.0),
}


def compare(overrides: list[str], turn: float) -> tuple[float, ...]:
    """The speed, the air over that with regulators, the ripple in kPa, the switchings, the life and the problems."""
    usual = walk("muscle", 0.2, turn, overrides=[each for each in overrides if not each.startswith("valves")])
    result = walk("muscle", 0.2, turn, overrides=[*overrides, "valves.kind=solenoid"])
    valves, air = result.solenoids, result.air_per_metre / usual.air_per_metre
    wear = valves.switchings_per_second, valves.life_hours
    return result.speed, air, valves.ripple / 1e3, *wear, len(result.problems)


def hold(seed: int, parts: list[str], damping_ratio: float) -> tuple[float, float] | None:
    """A chain's last swing and its least margin over its floor, or NaN if it was stopped or ran away."""
    try:
        robot, manual, posture = setup(seed, 1.0, *parts)
        statics, joints = Statics(robot, robot.chains["chain"], robot.stand), robot.skeleton.joints.copy()
        stiffness = statics.at(0.6 * robot.muscles.max_pressures).hessian + _air_spring(statics)
        squares, modes = eigh(stiffness, statics.mass)
        critical = 2 * (np.sqrt(np.abs(squares)) / (modes**2).sum(axis=0)).max()
        joints["damping"] = np.maximum(joints["damping"], damping_ratio * critical)
        result = bench(
            replace(robot, skeleton=replace(robot.skeleton, joints=joints)), manual, posture, DURATION
        )
    except InputError:
        return None
    except ComputationError:
        return np.nan, np.nan
    if result.state != "active":
        return np.nan, np.nan
    return result.final_swing, result.min_margin / result.floors["chain"]


def main(count: int = 60) -> None:
    print(
        "muscle at 0.2 m/s, least to most: speed, times the air, ripple (kPa), switchings/s, hours, problems"
    )
    for sea, (runs, turn) in SEAS.items():
        found = np.transpose(Parallel(-1)(delayed(compare)(each, turn) for each in runs))
        print(f"  {sea}:", ", ".join(f"{each.min():.3g} to {each.max():.3g}" for each in found), flush=True)
    for parts, ratio in (([], 0.0), (["solenoids"], 0.0), (["solenoids"], 0.01)):
        runs = Parallel(-1)(delayed(hold)(seed, parts, ratio) for seed in range(count))
        swings, margins = np.transpose([*filter(None, runs)])
        print(
            f"{parts}, damping of {ratio:.0%}: of {len(swings)} chains, {np.isnan(swings).sum()} were stopped or ran "
            f"away, {(swings > 0.02).sum()} swing by over 0.02 rad, and {(margins < 0).sum()} lost all margin",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
