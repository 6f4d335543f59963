"""What each command and function costs, on a small input and on one ten times the usual size.

    python benchmarks/commands.py [NAME ...]

It times the cases whose names contain any NAME, or else all of them. Times are CPU seconds, those of worker processes
included. A command's include starting Python. Each case is first run once untimed, so that its kernels are compiled.
"""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import trimesh
import yaml

import bathypod
from bathypod.bellows.solver import solve
from bathypod.settings.bundled import bundled_folder

Work = Callable[[], object]


class Case(NamedTuple):
    """One row of the table."""

    name: str
    unit: str
    """What the two sizes count."""
    small: int
    large: int
    prepare: Callable[[int], Work]
    """Makes an input of the given size, in an empty working folder, and returns the work to time."""


def command(line: str) -> Callable[[int], Work]:
    """Prepare to run `bathypod LINE` in a process of its own, with the size in place of `{size}`."""

    def prepare(size: int) -> Work:
        words = [sys.executable, "-m", "bathypod", *shlex.split(line.replace("{size}", str(size)))]
        return partial(subprocess.run, words, check=True, capture_output=True)

    return prepare


def walk(seconds: int) -> Work:
    return partial(bathypod.walk, bathypod.load_robot("motor"), duration=seconds)


def muscle_log(rows: int) -> str:
    """Save the example's bench data, repeated with noise."""
    clean = np.loadtxt(bundled_folder("config") / "examples/bench/muscle.csv", delimiter=",", skiprows=2)
    noisy = np.random.default_rng(0).normal(np.resize(clean, (rows, 3)), 0.05)
    np.savetxt("log.csv", noisy, "%.3f", ",", header="length (mm),pressure (kPa),force (N)")
    return "log.csv"


def valve_log(rows: int) -> str:
    times = np.linspace(0, 4, rows)
    noisy = np.random.default_rng(0).normal(np.clip(500 * (times - 1), 0, 400), 1.5)
    np.savetxt("log.csv", np.c_[times, noisy], "%.5f", ",", header="time (s),pressure (kPa)")
    return "log.csv"


def bellows_log(rows: int) -> str:
    random, stiffer = np.random.default_rng(0), {"bellows.axial_stiffness": "25 N/mm"}
    actuator = bathypod.solve_bellows("bellows", (0, 0, 0), overrides=stiffer).actuator
    pressures, forces = random.uniform(0, 6e5, (rows, 3)), random.normal(0, (4e-3, 4e-3, 0), (rows, 3))
    tips = [solve(actuator, *load).position for load in zip(pressures, forces, strict=True)]
    header = "pa:Pa,pb:Pa,pc:Pa,x:m,y:m,z:m,fx:N,fy:N,fz:N"
    np.savetxt("log.csv", np.c_[pressures, random.normal(tips, 5e-5), forces], "%.7f", ",", header=header)
    return "log.csv"


def on_log(log: Callable[[int], str], work: str | Callable[[str], object]) -> Callable[[int], Work]:
    """Prepare to give a log of some size to a function, or to a command in place of `{log}`."""

    def prepare(size: int) -> Work:
        file = log(size)
        return command(work.format(log=file))(size) if isinstance(work, str) else partial(work, file)

    return prepare


def chain_layout(joints: int) -> dict[str, object]:
    """Return the overrides for a chain with a short pair on each joint, and a long one over all."""
    pair = {"type": "thin", "offset": "12 mm", "e0": "2 cm", "e1": "2 cm", "pressure": "3 bar"}
    pairs = [pair | {"name": f"m{n}", "joints": [n, n]} for n in range(1, joints + 1)]
    return {
        "chain.links": [0.06] * (joints + 1),
        "pairs": [*pairs, pair | {"name": "long", "joints": [1, joints]}],
    }


def chain_options(joints: int) -> str:
    return shlex.join(f"--set={key}={json.dumps(value)}" for key, value in chain_layout(joints).items())


def verdict(joints: int) -> Work:
    return partial(bathypod.assess_chain, bathypod.load_robot("chain", chain_layout(joints)))


def stability(joints: int) -> Work:
    questions = {"limit": "long", "hold": "long", "force_tolerance": 0.1, "simulate": True}
    return partial(bathypod.analyse_stability, "chain", overrides=chain_layout(joints), **questions)


def bellows(sections: int) -> Work:
    return partial(
        bathypod.solve_bellows,
        "bellows",
        aim=(1, 0, 2),
        workspace=True,
        overrides={"bellows.sections": sections},
    )


def many_legs(legs: int) -> Work:
    """A URDF with three joints to a leg, whose shapes overlap at each joint."""
    mass = '<inertial><mass value="1"/><inertia ixx=".01" iyy=".01" izz=".01" ixy="0" ixz="0" iyz="0"/></inertial>'
    ball = f'{mass}<collision><geometry><sphere radius="0.06"/></geometry></collision>'
    parts = [f'<link name="body">{ball}</link>']
    for link in range(3 * legs):
        parent, place = (link - 1, "0 0 -0.1") if link % 3 else ("body", f"{link / 10} 0 0")
        ends = f'<parent link="{parent}"/><child link="{link}"/><origin xyz="{place}"/>'
        parts += [f'<link name="{link}">{ball}</link><joint name="j{link}" type="continuous">{ends}</joint>']
    Path("legs.urdf").write_text(f'<robot name="legs">{"".join(parts)}</robot>')
    return partial(bathypod.load_robot, "legs.urdf")


def mesh(triangles: int) -> Work:
    trimesh.creation.uv_sphere(0.1, count=[round((triangles / 4) ** 0.5)] * 2).export("ball.stl")
    link = '<link name="ball"><collision><geometry><mesh filename="ball.stl"/></geometry></collision></link>'
    Path("ball.urdf").write_text(f'<robot name="ball">{link}</robot>')
    return partial(bathypod.load_robot, "ball.urdf")


def survey(rows: int) -> Work:
    x, y = np.mgrid[: rows // 250, :250].reshape(2, -1)
    np.savetxt("site.csv", np.c_[x, y, 6 + np.sin(x / 9)], "%.3f", ",", header="x,y,depth")
    return partial(bathypod.load_robot, "sphere", {"seabed.height_map": "site.csv"})


def own_loop(ticks: int) -> Work:
    """Give the gait and the odometry a standing robot's sensors from Python, as a user's controller would."""
    robot = bathypod.load_robot("motor")
    sensors = bathypod.Simulator(robot).sense()

    def work() -> None:
        gait, odometry = bathypod.GaitGenerator(robot), bathypod.Odometry(robot)
        for tick in range(ticks):
            sensors.time = tick / 100
            gait.update(sensors, bathypod.Velocity(0.2))
            odometry.update(sensors)

    return work


def pushed_simulator(ticks: int) -> Work:
    """Sense and advance a bare `motor` from Python, under a force of the user's."""
    robot, drag = bathypod.load_robot("motor"), bathypod.Force(_damper, "base_link")
    simulator, standing = bathypod.Simulator(robot, forces=[drag]), bathypod.Commands(robot.stand)
    return lambda: [simulator.advance(standing) or simulator.sense().time for _ in range(ticks)]


def _damper(state: bathypod.LinkState, _: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return -state.velocity, -state.spin


def environments(count: int) -> Work:
    """Make this many randomised `motor` robots, and take 100 steps with them."""

    def work() -> None:
        worlds = gymnasium.make_vec("bathypod.gym:bathypod/Walk-v0", count, robot="motor", randomise=True)
        worlds.reset(seed=0)
        for _ in range(100):
            worlds.step(worlds.action_space.sample())

    return work


def saved_walk(seconds: int, plot_format: str | None = None) -> Work:
    robot = bathypod.load_robot("muscle")
    return partial(bathypod.walk, robot, duration=seconds, out="run", plot_format=plot_format)


def on_a_bag(work: Callable[[int], Work]) -> Callable[[int], Work]:
    """Prepare some work, after saving a walk of that many seconds in the folder `run`."""
    return lambda seconds: saved_walk(seconds)() and work(seconds)


def fitted_out(fittings: int) -> str:
    """Save the URDF of `servo` with this many small weights on its trunk."""
    skeleton = bathypod.load_robot("servo").skeleton
    inertia = '<inertia ixx="1e-9" iyy="1e-9" izz="1e-9" ixy="0" ixz="0" iyz="0"/>'
    link = f'<inertial><mass value="2e-4"/>{inertia}</inertial>'
    link += '<collision><geometry><sphere radius="0.003"/></geometry></collision>'
    parts = []
    for number, x in enumerate(np.linspace(-0.08, 0.08, fittings)):
        ends = f'<parent link="{skeleton.root_link}"/><child link="f{number}"/><origin xyz="{x} 0 0.04"/>'
        parts.append(
            f'<link name="f{number}">{link}</link><joint name="f{number}" type="fixed">{ends}</joint>'
        )
    Path("servo.urdf").write_text(skeleton.urdf.replace("</robot>", f"{''.join(parts)}</robot>"))
    return "servo.urdf"


def rig(muscles: int) -> str:
    """Save the example `rig` with this many muscles, and a board for each four."""
    file = yaml.safe_load((bundled_folder("config") / "examples/rig.yaml").read_text())
    serial, joints = file["hardware"]["regulators"]["serial"], range(1, muscles // 2 + 1)
    board, pair = serial["boards"].pop("main"), file["pairs"][0]
    file["chain"]["links"] = [0.2] * (len(joints) + 1)
    file["pairs"] = [pair | {"name": f"m{joint}", "joints": [joint, joint]} for joint in joints]
    for own in zip(joints[::2], joints[1::2], strict=True):
        channels = [f"m{joint}_{side}" for joint in own for side in ("left", "right")]
        serial["boards"][f"board{own[0]}"] = board | {
            "port": f"BOARD{own[0]}",
            "channels": dict(zip(channels, board["channels"].values(), strict=True)),
            "encoders": {f"joint{n}": pin for n, pin in zip(own, board["encoders"].values(), strict=True)},
        }
    Path("rig.yaml").write_text(json.dumps(file))
    return "rig.yaml"


def study(runs: int) -> str:
    grid = {
        "seabed.k_pz": {"start": 2000, "stop": 20_000, "count": runs // 4},
        "seabed.k_dz": [1e3, 2e3, 3e3, 4e3],
    }
    Path("study.yaml").write_text(json.dumps({"robot": "motor", "duration": 1, "grid": grid}))
    return "study.yaml"


def drop_log(rows: int) -> str:
    """Save the depths of a ball that sinks for 4 s."""
    times = np.linspace(0, 4, rows)
    depths = np.random.default_rng(0).normal(1.2 * np.log(np.cosh(1.6 * times)), 0.002)
    np.savetxt("log.csv", np.c_[times, depths], "%.5f", ",", header="time (s),depth (m)")
    return "log.csv"


def soft_walk(seconds: int) -> str:
    """Save a walk on a softer seabed than the robot's file has."""
    bathypod.walk("motor", duration=seconds, overrides={"seabed.k_pz": 3000}, out="run", plot_format=None)
    return "run"


def search(
    name: str, sizes: tuple[str, int, int], make: Callable[[int], Any], call: Callable[..., object], line: str
) -> list[Case]:
    """Return the cases of a function that runs trials and of its command, each with one worker."""
    word = line.split()[0] + name.partition(")")[2]
    return [
        Case(name, *sizes, on_log(make, partial(call, jobs=1))),
        Case(f"bathypod {word}", *sizes, on_log(make, f"{line} -j1")),
    ]


SEARCHES = [
    *search(
        "import_robot()", ("fittings", 10, 100), fitted_out, bathypod.import_robot, "import {log} -o a.yaml"
    ),
    *search(
        "measure_envelope()",
        ("steps a second", 500, 5000),
        lambda rate: f"sim.dt={1 / rate}",
        partial(bathypod.measure_envelope, "motor", gaits="trot"),
        "calibrate-gait motor --gait trot --set {log} -o a.yaml",
    ),
    *search("sweep()", ("runs of 1 s", 20, 2000), study, partial(bathypod.sweep, out="out"), "sweep {log}"),
    *search(
        "tune()",
        ("runs", 20, 2000),
        int,
        lambda runs, jobs: bathypod.tune("motor", runs=runs, jobs=jobs),
        "tune motor --runs {log} -o a.yaml",
    ),
    *search(
        "identify(), a drop",
        ("rows", 400, 40_000),
        drop_log,
        lambda log, jobs: bathypod.identify("sphere", drops=log, jobs=jobs),
        "identify sphere --drop {log} -o a.yaml",
    ),
    *search(
        "identify(), a walk",
        ("s", 16, 300),
        soft_walk,
        lambda bag, jobs: bathypod.identify("motor", bags=bag, jobs=jobs),
        "identify motor --walk {log} -o a.yaml",
    ),
]

LAYOUTS = {len(bathypod.load_robot(name).muscles.names): name for name in ("chain", "muscle")}
"""A bench's and a walker's finished layouts, by their number of muscles."""

CASES = [
    *SEARCHES,
    Case("load_robot(), a URDF", "legs", 4, 40, many_legs),
    Case("load_robot(), a mesh", "triangles", 10_000, 100_000, mesh),
    Case("load_robot(), a survey", "rows", 100_000, 1_000_000, survey),
    Case("GaitGenerator and Odometry, update()", "ticks", 3000, 30_000, own_loop),
    Case("fit_muscle()", "rows", 105, 50_000, on_log(muscle_log, lambda log: bathypod.fit_muscle(log, 0.15))),
    Case("bathypod fit", "rows", 105, 50_000, on_log(muscle_log, "fit {log} --rest-length 150mm")),
    Case("fit_valve()", "rows", 400, 40_000, on_log(valve_log, lambda log: bathypod.fit_valve(log))),
    Case(
        "fit_bellows()",
        "rows",
        40,
        1000,
        on_log(bellows_log, lambda log: bathypod.fit_bellows("bellows", log)),
    ),
    Case(
        "score_bellows()", "rows", 40, 1000, on_log(bellows_log, partial(bathypod.score_bellows, "bellows"))
    ),
    Case("bathypod calibrate", "rows", 40, 1000, on_log(bellows_log, "calibrate bellows {log}")),
    Case("solve_bellows(), with its workspace", "sections", 100, 1000, bellows),
    Case(
        "bathypod bellows",
        "sections",
        100,
        1000,
        command("bellows bellows --aim 1,0,2 --set bellows.sections={size}"),
    ),
    Case("assess_chain()", "joints", 3, 30, verdict),
    Case("analyse_stability()", "joints", 3, 30, stability),
    Case(
        "bathypod stability",
        "joints",
        3,
        30,
        lambda joints: command(f"stability chain {chain_options(joints)}")(joints),
    ),
    Case("walk()", "s", 10, 300, walk),
    Case("bathypod walk", "s", 10, 300, command("walk motor --duration {size}")),
    Case("Simulator with a Force, sense() and advance()", "ticks", 3000, 30_000, pushed_simulator),
    Case("make_vec(), a reset and 100 steps", "robots", 16, 160, environments),
    Case("walk(muscle, out=) with only the bag", "s", 10, 300, saved_walk),
    Case("walk(muscle, out=)", "s", 10, 300, partial(saved_walk, plot_format="png")),
    Case("bathypod walk --out", "s", 30, 300, command("walk muscle --duration {size} --out run")),
    Case("bench()", "s", 10, 200, lambda seconds: partial(bathypod.bench, "chain", duration=seconds)),
    Case(
        "bathypod commission --rehearse",
        "muscles",
        *LAYOUTS,
        on_log(LAYOUTS.__getitem__, "commission {log} --rehearse"),
    ),
    Case(
        "bathypod design --out",
        "muscles",
        *LAYOUTS,
        on_log(LAYOUTS.__getitem__, "design {log} --out parts -j1"),
    ),
    Case(
        "generate_firmware()",
        "muscles",
        4,
        40,
        on_log(rig, lambda file: bathypod.generate_firmware(file).save("firmware")),
    ),
    Case("bathypod firmware", "muscles", 4, 40, on_log(rig, "firmware {log} -o firmware")),
    Case("bathypod bench", "s", 10, 200, command("bench chain --duration {size}")),
    Case("drop()", "s", 2, 100, lambda seconds: partial(bathypod.drop, "motor", duration=seconds)),
    Case("bathypod drop", "s", 2, 100, command("drop motor --duration {size}")),
    Case("read_bag()", "s", 10, 300, on_a_bag(lambda _: partial(bathypod.read_bag, "run"))),
    Case("report()", "s", 10, 300, on_a_bag(lambda _: lambda: bathypod.report("run").save("run.html"))),
    Case("bathypod report", "s", 10, 300, on_a_bag(command("report run --no-replay"))),
]


def cpu_seconds(case: Case, size: int) -> float:
    with TemporaryDirectory() as folder, chdir(folder):
        work = case.prepare(size)
        start = sum(os.times()[:4])
        try:
            work()
        except (bathypod.ComputationError, subprocess.CalledProcessError) as error:
            if getattr(error, "returncode", 1) != 1:
                raise
            print(f"{case.name} at {size} {case.unit} gave no answer: {error}", file=sys.stderr)
        return sum(os.times()[:4]) - start


def main(names: list[str]) -> None:
    print("| | small input | CPU s | large input | CPU s |\n|---|---|---|---|---|")
    for case in CASES:
        if not names or any(name in case.name for name in names):
            cpu_seconds(case, case.small)
            cells = [
                f"{size} {case.unit} | {cpu_seconds(case, size):.2f}" for size in (case.small, case.large)
            ]
            print(f"| `{case.name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
