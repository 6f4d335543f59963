"""Walks with the guard and without it, in seeded seas: `guarded_walks.py [COUNT [FIRST_SEED [ROBOT_FILE ...]]]`.

The robots are `muscle`, the files that are named, and otherwise what `design` makes of three URDFs. Wherever the
unguarded robot walks on to the end, the guarded one should get as far.
"""

import math
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from bathypod import load_robot, walk
from bathypod.loop.measures import Odometer
from bathypod.sim.simulator import Simulator

DURATION, SPEED = 40.0, 0.1
AS_FAR = 0.9
"""A share of the unguarded distance. Two walks over the same bumps differ by as much once their steps part."""
DESIGNED = ("servo", "hexapod", Path(__file__).parents[1] / "test/core/loop/crab12.urdf")


@dataclass(frozen=True)
class Run:
    distance: float
    lasted: bool
    """Whether it neither fell nor was stopped."""
    min_margin: float
    fault: str | None


@dataclass(frozen=True)
class Pair:
    robot: str
    seed: int
    sea: list[str]
    guarded: Run
    unguarded: Run

    @property
    def is_hindered(self) -> bool:
        short = (
            self.guarded.distance < AS_FAR * self.unguarded.distance - 0.1 * (1 - AS_FAR) * SPEED * DURATION
        )
        return self.unguarded.lasted and (short or not self.guarded.lasted)


def random_sea(random: np.random.Generator, height: float) -> list[str]:
    """Waves, a current, bumps of up to 15 % of the hips' `height`, or a milder mixture of them all."""
    kind, heading = random.integers(4), random.uniform(-math.pi, math.pi)
    waves, current, bumps = (
        random.uniform(0.4, 1) * float(0.6 if kind == 3 else kind == k) for k in range(3)
    )
    current *= 0.25 * np.array([math.cos(heading), math.sin(heading), 0.0])
    sea = {
        "height": round(0.6 * waves, 3),
        "period": round(random.uniform(4, 8), 2),
        "direction": round(random.uniform(-math.pi, math.pi), 2),
        "spectrum": str(random.choice(["regular", "jonswap"])),
        "seed": int(random.integers(1000)),
    }
    return [
        "water.depth=5",
        f"water.waves={sea}",
        f"water.current={current.round(3).tolist()}",
        f"seabed.roughness={0.15 * height * bumps:.4f}",
        f"seabed.wavelength={height * random.uniform(1, 5):.2f}",
        f"seabed.seed={random.integers(1000)}",
    ]


def run(robot: str, overrides: list[str]) -> Run:
    result = walk(load_robot(robot, overrides), SPEED, duration=DURATION)
    return Run(result.distance, not (result.fell or result.fault), result.min_margin, result.fault)


def pair(robot: str, seed: int) -> Pair:
    sea = random_sea(np.random.default_rng(seed), Odometer(Simulator(load_robot(robot))).height)
    return Pair(robot, seed, sea, run(robot, sea), run(robot, [*sea, "controller.guard=false"]))


def designed(source: str | Path, folder: Path) -> str:
    file = folder / f"{Path(source).stem}.yaml"
    subprocess.run(
        [sys.executable, "-m", "bathypod", "design", source, "-o", file], check=True, capture_output=True
    )
    return str(file)


def main(count: str = "120", first: str = "0", *files: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        robots = ["muscle", *(files or [designed(source, Path(folder)) for source in DESIGNED])]
        seeds = range(int(first), int(first) + int(count))
        pairs = Parallel(-1)(delayed(pair)(robots[seed % len(robots)], seed) for seed in seeds)
    walked = [each for each in pairs if each.unguarded.lasted]
    ratios = [
        each.guarded.distance / each.unguarded.distance for each in walked if each.unguarded.distance > 1
    ]
    print(
        f"{len(walked)} of {len(pairs)} walked on with no guard, and {sum(p.guarded.lasted for p in pairs)} with it"
    )
    print(f"guarded over unguarded distance: least {min(ratios):.3f}, median {np.median(ratios):.3f}")
    for side in ("guarded", "unguarded"):
        print(
            f"{side}: a margin fell under zero in {sum(getattr(p, side).min_margin < 0 for p in pairs)} runs"
        )
    print(f"{sum(each.is_hindered for each in pairs)} were hindered by the guard")
    for each in pairs:
        if each.is_hindered:
            print("hindered:", each)


if __name__ == "__main__":
    main(*sys.argv[1:])
