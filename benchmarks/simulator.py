"""Simulated seconds per CPU second inside `sweep`, beside bare MuJoCo stepping `motor`.

Also the memory of a long walk and the time to a first answer.
"""

import resource
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import mujoco
import numpy as np

from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.experiments.walk import walk
from bathypod.loop.trace import Trace
from bathypod.robot.description import Robot, load_robot
from bathypod.studies.journal import Journal
from bathypod.studies.study import Study
from bathypod.studies.sweep import sweep
from bathypod.studies.workers import LocalWorkers

SECONDS, ROUNDS = 30.0, 5
"""Of each run, as in a study by default."""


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
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "study.yaml")
        file.write_text(f"robot: {name}\ngrid: {{seabed.k_pz: {{start: 3000, stop: 6000, count: {runs}}}}}")
        study = Study(file)
        with closing(Journal(Path(folder), study.identity(), restart=False)) as journal:
            start = time.process_time()
            sweep(study, journal, Path(folder, "results.csv"), LocalWorkers(1))
            spent = time.process_time() - start
            assert all(outcome.status == "ok" for _, outcome in journal)
    return spent / runs


def peak_megabytes(robot: Robot, seconds: float) -> float:
    walk(robot, duration=seconds, readers=[Trace()])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    robot = load_robot("motor")
    short, long = peak_megabytes(robot, 100), peak_megabytes(robot, 1000)
    targets = walk(robot, duration=SECONDS, series=True).series.group("target")
    time_sweep("muscle", 2)  # Compiles.
    rounds = [
        (
            time_sweep("motor", 20),
            time_sweep("muscle", 4),
            *(time_mujoco(robot, integrator, targets) for integrator in ("Euler", "implicitfast")),
        )
        for _ in range(ROUNDS)
    ]
    motor, muscle, euler, implicit = SECONDS / np.median(rounds, axis=0)
    print(f"MuJoCo {mujoco.__version__}: Euler {euler:.0f} x real time, implicitfast {implicit:.0f}")
    for name, pace in (("motor", motor), ("muscle", muscle)):
        print(f"{name} inside sweep: {pace:.1f} x real time, {pace / euler:.3f} times MuJoCo's Euler")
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
