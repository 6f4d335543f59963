"""What a verdict costs, against `numpy.linalg.eigvalsh` on a 3 x 3, and how that grows with the joints.

Run it with OPENBLAS_NUM_THREADS=1. Times are CPU time, the best of five rounds.
"""

import time
import timeit
from collections.abc import Callable
from functools import partial
from itertools import count

import numpy as np

from bathypod.control.monitor import StabilityMonitor
from bathypod.robot.description import Robot, build_robot
from bathypod.settings.bundled import find_file
from bathypod.settings.model import settings_from
from bathypod.settings.yaml_text import read_yaml
from bathypod.stability.assessment import leading_minors
from bathypod.stability.statics import Statics

TARGET = 20


def long_chain(joints: int) -> Robot:
    """The example, with a short pair on every joint and its long pair over them all."""
    path = find_file("chain")
    document = read_yaml(path)
    short, *_, long = document["pairs"]
    document["chain"]["links"] = [0.06] * (joints + 1)
    document["pairs"] = [short | {"name": f"mono{n}", "joints": [n, n]} for n in range(1, joints + 1)]
    document["pairs"].append(long | {"joints": [1, joints]})
    return build_robot(settings_from(document, path))


def seconds(work: Callable[[], object]) -> float:
    timer = timeit.Timer(work, timer=time.process_time)
    work()
    calls, _ = timer.autorange()
    return min(timer.repeat(5, calls)) / calls


def verdict(robot: Robot) -> object:
    """From the angles: kinematics, Hessian, minors and margin."""
    derivatives = Statics(robot, robot.chains["chain"], robot.stand).at(robot.muscles.pressures)
    return leading_minors(derivatives.hessian).values, derivatives.margin


def monitor_tick(robot: Robot) -> Callable[[], object]:
    monitor, stamps = StabilityMonitor(robot), count()

    def tick() -> object:
        stamp = next(stamps)
        monitor.angles.take(stamp, robot.joint_names, robot.stand, stamp)
        monitor.pressures.take(stamp, robot.muscles.channel_names, robot.muscles.pressures, stamp)
        return monitor.report(stamp)

    return tick


def main() -> None:
    unit = seconds(partial(np.linalg.eigvalsh, np.eye(3) + 0.1))
    print(f"eigvalsh on a 3 x 3: {unit * 1e6:.1f} us; the target for 3 joints is under {TARGET} times that\n")
    print("joints  muscles  verdict (us)    ratio  monitor's tick (us)")
    for joints in (3, 10, 30, 100, 200):
        robot = long_chain(joints)
        cost, tick = seconds(partial(verdict, robot)), seconds(monitor_tick(robot))
        print(f"{joints:6} {2 * joints + 2:8} {cost * 1e6:13.0f} {cost / unit:8.1f} {tick * 1e6:20.0f}")


if __name__ == "__main__":
    main()
