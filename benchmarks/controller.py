"""The muscle robot's whole loop against real time, and its controller's tick against the control period."""

import time

import numpy as np

from bathypod.control.muscles.controller import MuscleController
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.experiments.walk import walk
from bathypod.loop.control_loop import Tick
from bathypod.robot.description import Robot, load_robot

SECONDS = 60.0


def tick_times(robot: Robot, manual: list[tuple[str, float]]) -> np.ndarray:
    """Of a second controller, given the sensors and targets of a walk."""
    controller, spent = MuscleController(robot), []
    controller.set_manual(manual)

    def time_a_tick(tick: Tick, _: object) -> None:
        start = time.thread_time()
        controller.update(tick.sensors, tick.requests.positions)
        spent.append(time.thread_time() - start)

    walk(robot, 0.2, duration=SECONDS / 2, observers=[time_a_tick])
    return np.array(spent)


def main() -> None:
    robot = load_robot("muscle")
    walk(robot, 0.2, duration=4)
    start = time.thread_time()
    walk(robot, 0.2, duration=SECONDS)
    print(
        f"simulator, controllers, monitor and estimator: {SECONDS / (time.thread_time() - start):.1f} x real time"
    )
    for case, manual in (("walking", []), ("with the guard at work on the neck", [("neck_long", 6e5)])):
        median, worst = np.percentile(tick_times(robot, manual), [50, 99]) / CONTROL_PERIOD
        print(f"controller's tick, {case}: median {median:.1%} of its period, 99th percentile {worst:.1%}")


if __name__ == "__main__":
    main()
