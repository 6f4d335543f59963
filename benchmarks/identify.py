"""Hides changes in noisy walks, and lets `identify` find them.

The muscle robot walks on a slope in a current. The motor robot walks in a level tank, where a false slope and a false
current could cancel each other. It exits with 1 if a setting is missed by over 10 %, a slope by over 0.007 or a current
by over 0.01 m/s, or if a fitted robot does not predict another walk with under a third of the unfitted one's error.
"""

import math
import sys
from tempfile import TemporaryDirectory

import numpy as np

import bathypod

NOISE = {"angle_noise": 0.003, "pressure_noise": "2 kPa", "orientation_noise": 0.005}
HIDDEN = {"seabed.k_pz": 2000, "water.drag_scale": 1.6, "sensors.delay": 0.02}
STRENGTH = 0.88


def is_found(name: str, hidden: dict[str, float], slope: float, current: tuple[float, float]) -> bool:
    """Print what a fit makes of one walk, and say whether that is right."""
    given, strength = bathypod.load_robot(name), {"sim.muscle_strength": STRENGTH} if name == "muscle" else {}
    world = {"sensors": NOISE, "seabed.slope": slope, "water.current": [*current, 0]}
    with TemporaryDirectory() as bag:
        bathypod.walk(given, 0.2, duration=16, overrides=world | hidden | strength, out=bag, plot_format=None)
        found = bathypod.identify(given, bags=bag)
    print(name, *found.problems, sep="\n  ")
    wanted = {key: (truth, 0.1 * truth) for key, truth in (hidden | strength).items()}
    for axis, rise, flow in zip("xy", (math.tan(slope), 0.0), current, strict=True):
        wanted |= {f"slope.{axis} in {bag}": (rise, 0.007), f"current.{axis} in {bag}": (flow, 0.01)}
    is_met = [not found.problems]
    for key, (truth, tolerance) in wanted.items():
        print(f"  {key.split()[0]}: {found.estimates[key].value:.4g}, and truly {truth:.4g}")
        is_met.append(abs(found.estimates[key].value - truth) < tolerance)

    weakened = {f"muscle_types.{kind}.strength": STRENGTH for kind in given.settings.muscle_types}
    robots = bathypod.load_robot(name, hidden | weakened), found.robot, given
    truth, *models = (bathypod.walk(robot, 0.3, duration=12, series=True).series for robot in robots)
    for group in ("angle", "pressure" if strength else "torque"):
        after, before = (np.std(each.group(group) - truth.group(group)) for each in models)
        print(
            f"  at another speed, the error in the {group}s is {after / before:.1%} of the unfitted robot's"
        )
        is_met.append(after / before < 1 / 3)
    return all(is_met)


if __name__ == "__main__":
    on_a_slope = is_found("muscle", HIDDEN | {"valves.fill_lag": 0.05}, math.radians(2), (-0.1, 0.05))
    sys.exit(not (is_found("motor", HIDDEN, 0.0, (0.0, 0.0)) and on_a_slope))
