"""Designs robots from their URDFs for one mission, and then walks each on that mission as a user would.

    python benchmarks/design.py [FOLDER [URDF...]]

The mission is a step of 5 % of the hips' height, a payload of 5 % of the mass and a current of 0.15 m/s. The designs
are saved in the folder, which is runs/designs by default. The walks share no code with the design's own trials, and
the time is that of one process.
"""

import sys
import time
from pathlib import Path

import numpy as np

import bathypod

TESTS = Path(__file__).parents[1] / "test/core/loop"
URDFS = "servo", "hexapod", TESTS / "crab12.urdf", TESTS / "dugong/dugong/urdf/dugong.urdf"
WALKS, SPEED = 16, 0.12


def walk_mission(file, seed):
    """Walk the saved file at the usual settings, over a ledge with the payload, in a current from any side."""
    robot, random = bathypod.load_robot(file), np.random.default_rng(seed)
    mission, side = robot.settings.design.mission, 2 * np.pi * seed / WALKS
    ledge = {"distance": random.uniform(1, 2), "length": 1.0, "angle": random.uniform(-0.3, 0.3)}
    world = {
        "seabed.step": ledge | {"height": mission.step},
        "parts.cargo": {"link": robot.skeleton.root_link, "mass": mission.payload},
        "water.current": [mission.current * np.cos(side), mission.current * np.sin(side), 0],
    }
    return bathypod.walk(robot, SPEED, overrides=world, endurance=False)


def main():
    folder = Path(sys.argv[1] if sys.argv[1:] else "runs/designs")
    folder.mkdir(parents=True, exist_ok=True)
    for urdf in sys.argv[2:] or URDFS:
        start, file = time.process_time(), folder / f"{Path(urdf).stem}.yaml"
        design = bathypod.design_muscles(urdf, {"design.mission.current": 0.15}, speed=SPEED, jobs=1)
        design.save(file)
        design.save_parts(folder / f"{file.stem}-parts", force=True)
        print(f"{file.stem}: {time.process_time() - start:.0f} s of CPU", *design.problems, sep="\n  ")
        print(*(f"  {label}: {text}" for label, text in design.facts()), sep="\n")
        walks = [walk_mission(file, seed) for seed in range(WALKS)]
        speeds = [each.speed or 0.0 for each in walks]
        good = sum(not each.problems for each in walks)
        print(
            f"  {good} of {WALKS} other walks had no problem, at {min(speeds):.3f} to {max(speeds):.3f} m/s"
        )
        print(*(f"    {problem}" for each in walks for problem in each.problems), sep="\n", flush=True)


if __name__ == "__main__":
    main()
