"""Simulated seconds per CPU second beside bare MuJoCo stepping `motor`.

They are measured inside `sweep`, in the vector environment, and in a walk with a controller in Python.
It also gives the cost of a reset, the gain from more threads, the memory of a long walk and the time to an answer.
"""

import math
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import gymnasium
import mujoco
import numpy as np

from bathypod.devices.signals import CONTROL_PERIOD, Commands, Sensors, Velocity
from bathypod.experiments.walk import walk
from bathypod.loop.logs import Trace
from bathypod.robot.description import Robot, load_robot
from bathypod.studies.sweep import sweep

SECONDS = 30.0
"""Each run lasts this long, as in a study by default."""
ROUNDS = 3


def mujoco_twin(robot: Robot, integrator: str) -> tuple[mujoco.MjModel, mujoco.MjData]:
    """The same bodies, motors and step, with the ellipsoid fluid model. Its shapes touch only the floor."""
    spec = mujoco.MjSpec.from_string(robot.skeleton.urdf)
    spec.option.timestep, spec.option.density = robot.settings.sim.dt, robot.settings.water.density
    spec.option.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{integrator.upper()}")
    spec.option.gravity = 0, 0, -robot.wet_weight / robot.mass  # MuJoCo has no buoyancy.
    for geom in spec.geoms:
        geom.fluid_ellipsoid, geom.contype, geom.conaffinity = 1, 0, 1
    root = spec.body(robot.skeleton.root_link)
    root.pos = 0, 0, 0.8
    root.add_freejoint()
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), contype=1, conaffinity=0)
    for name in robot.joint_names:
        motor = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        motor.set_to_position(kp=robot.settings.motors.stiffness)
        spec.joint(name).damping[0] = robot.settings.motors.damping  # Where Euler treats it implicitly.
    model = spec.compile()
    data = mujoco.MjData(model)
    for name, angle in zip(robot.joint_names, robot.stand, strict=True):
        data.joint(name).qpos = angle
    return model, data


def time_mujoco(robot: Robot, integrator: str, targets: np.ndarray) -> float:
    """It replays our joint targets, and only its stepping is timed."""
    model, data = mujoco_twin(robot, integrator)
    steps, spent = round(CONTROL_PERIOD / model.opt.timestep), 0
    for target in targets:
        data.ctrl = target
        start = time.thread_time_ns()
        mujoco.mj_step(model, data, steps)
        spent += time.thread_time_ns() - start
    assert data.qpos[2] > 0.6, "MuJoCo's robot fell"
    return spent / 1e9


def time_sweep(name: str, runs: int) -> float:
    """Of one run, with all that a sweep spends on it: building its robot, measuring it, and saving its row."""
    start = time.process_time()
    result = sweep(robot=name, grid={"seabed.k_pz": np.linspace(3000, 6000, runs)}, jobs=1)
    assert not result.fell + result.failed
    return (time.process_time() - start) / runs


def environments(name: str, threads: int | None = 1) -> gymnasium.vector.VectorEnv:
    return gymnasium.make_vec(
        "bathypod.gym:bathypod/Walk-v0", 16, robot=name, randomise=True, threads=threads
    )


def time_environments(
    name: str, reach: float, threads: int | None = 1, clock: Callable[[], float] = time.process_time
) -> float:
    """Time whole episodes and their resets, with random actions of this size."""
    worlds = environments(name, threads)
    actions = np.random.default_rng(0).uniform(-reach, reach, (1000, *worlds.action_space.shape))
    start = clock()
    worlds.reset(seed=0)
    for action in actions:
        worlds.step(action)
    return (clock() - start) * SECONDS / (worlds.num_envs * len(actions) * 2 * CONTROL_PERIOD)


def time_reset(name: str) -> float:
    """Time one robot's reset, which includes its settling in the sea that was drawn."""
    worlds = environments(name)
    start = time.process_time()
    worlds.reset(seed=0)
    return (time.process_time() - start) / worlds.num_envs


class Sway:
    """A user's controller that gives positions."""

    def __init__(self, robot: Robot) -> None:
        self._stand = robot.stand

    def reset(self) -> None:
        pass

    def update(self, sensors: Sensors, command: Velocity) -> Commands:
        return Commands(positions=self._stand + 0.05 * math.sin(3 * sensors.time))


def time_controller(name: str) -> float:
    """Time a whole walk, from its loaded robot to its result."""
    robot, start = load_robot(name), time.process_time()
    assert walk(robot, duration=SECONDS, controller=Sway(robot)).duration == SECONDS
    return time.process_time() - start


def peak_megabytes(robot: Robot, seconds: float) -> float:
    walk(robot, duration=seconds, readers=[Trace()])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    robot = load_robot("motor")
    short, long = peak_megabytes(robot, 100), peak_megabytes(robot, 1000)
    targets = walk(robot, duration=SECONDS, series=True).series.group("target")
    timers = {
        "Euler": partial(time_mujoco, robot, "Euler", targets),
        "implicitfast": partial(time_mujoco, robot, "implicitfast", targets),
    }
    for name, runs in (("motor", 20), ("muscle", 4)):
        timers |= {
            f"{name} inside sweep": partial(time_sweep, name, runs),
            f"{name} in 16 environments, standing": partial(time_environments, name, 0.0),
            f"{name} in 16 environments, with random actions": partial(time_environments, name, 1.0),
            f"{name} with a controller in Python": partial(time_controller, name),
        }
    _compiling, *rounds = ([timer() for timer in timers.values()] for _ in range(ROUNDS + 1))
    euler, implicit, *paces = SECONDS / np.median(rounds, axis=0)
    print(f"MuJoCo {mujoco.__version__}: Euler {euler:.0f} x real time, implicitfast {implicit:.0f}")
    for name, pace in zip(list(timers)[2:], paces, strict=True):
        print(f"{name}: {pace:.1f} x real time, {pace / max(euler, implicit):.2f} times MuJoCo's fastest")
    for name in ("motor", "muscle"):
        one, every = (time_environments(name, 1.0, threads, time.perf_counter) for threads in (1, None))
        print(
            f"{name}: a reset takes {1e3 * time_reset(name):.1f} ms; all cores are {one / every:.2f} times one"
        )
    print(f"peak memory: {short:.0f} MB after 100 s, {long:.0f} MB after 1000 s")

    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "bathypod", "walk", "motor", "--duration", "0.1"],
        capture_output=True,
        check=True,
    )
    print(f"warm start of `bathypod walk`: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
