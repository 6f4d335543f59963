"""Lengths and moment arms over pulleys, against MuJoCo's spatial tendons: `tendons.py [COUNT]`.

Each seeded arm has three skew joints, and a path over two tilted pulleys that lie off those joints. MuJoCo chooses the
side of a cylinder from a site near it, which is put beside the middle of our arc.

It then times a walk of `muscle` with pulleys, pins, eyelets and tendons, beside one with none.
"""

import sys
import tempfile
import time
from pathlib import Path

import mujoco
import numpy as np
import yaml

from bathypod import load_robot, walk
from bathypod.base.errors import InputError
from bathypod.robot.description import Robot, build_robot
from bathypod.robot.pulleys import wrap_round
from bathypod.robot.routing import segment_ends
from bathypod.settings.bundled import find_file
from bathypod.settings.model import settings_from
from bathypod.stability.statics import Statics

LINK, SWING, POSTURES = 0.15, 0.7, 20
PARTS = "pulleys", "pins", "eyelets", "tendons"


def random_arm(random: np.random.Generator, folder: Path) -> Robot:
    def near(centre: tuple[float, ...], spread: float) -> list[float]:
        return (centre + random.uniform(-spread, spread, 3)).tolist()

    inertial = (
        '<inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>'
    )
    parts = [f'<link name="l{n}">{inertial}</link>' for n in range(4)]
    parts += [
        f'<joint name="j{n}" type="revolute"><parent link="l{n - 1}"/><child link="l{n}"/><origin xyz="{LINK} 0 0"/>'
        f'<limit lower="{-SWING}" upper="{SWING}" effort="1" velocity="1"/>'
        '<axis xyz="{} {} {}"/></joint>'.format(*near((0, 0, 1), 0.4))
        for n in range(1, 4)
    ]
    (folder / "arm.urdf").write_text(f'<robot name="arm">{"".join(parts)}</robot>')
    path = [{"link": "l0", "at": near((0.05, 0, 0), 0.02)}]
    for pulley, point in ((1, 1), (random.integers(2, 4), 3)):
        wheel = {"diameter": random.uniform(0.01, 0.06), "axis": near((0, 0, 1), 0.4)}
        wheel["wrap"] = str(random.choice(["clockwise", "counterclockwise"]))
        path.append({"link": f"l{pulley}", "at": near((0, 0, 0), 0.015), "pulley": wheel})
        path.append({"link": f"l{point}", "at": near((0.075, 0, 0), 0.02)})
    kind = {"diameter": 0.01, "braid_angle": 0.4, "max_pressure": 5e5, "max_contraction": 0.2}
    document = {
        "urdf": "arm.urdf",
        "muscle_types": {"m": kind},
        "muscles": [{"name": "m", "type": "m", "path": path}],
    }
    return build_robot(settings_from(document, folder / "arm.yaml"))


def mujoco_twin(robot: Robot) -> mujoco.MjModel:
    spec = mujoco.MjSpec()
    bodies = [spec.worldbody]
    for body in robot.skeleton.bodies[1:]:
        bodies.append(
            bodies[-1].add_body(pos=body["position"], mass=1, inertia=(1, 1, 1), explicitinertial=True)
        )
        bodies[-1].add_joint(axis=body["axis"])
    tendon = spec.add_tendon()
    for index, point in enumerate(robot.settings.muscles[0].path):
        body, name = bodies[int(point.link[1:])], str(index)
        body.add_site(name=name, pos=point.at)
        if point.pulley:
            turn = np.zeros(4)
            mujoco.mju_quatZ2Vec(turn, np.array(point.pulley.axis))
            size, kind = (point.pulley.diameter / 2, 1, 0), mujoco.mjtGeom.mjGEOM_CYLINDER
            body.add_geom(name=name, type=kind, size=size, pos=point.at, quat=turn, contype=0, conaffinity=0)
            tendon.wrap_geom(name, name)
        else:
            tendon.wrap_site(name)
    return spec.compile()


def compare(robot: Robot, model: mujoco.MjModel, angles: np.ndarray) -> tuple[float, float, int]:
    """Return the relative errors of the length and of the moment arms, and how many pulleys are wrapped."""
    statics, data, wrapped = Statics(robot, robot.chains["chain"], angles), mujoco.MjData(model), 0
    for site, segment in zip("13", robot.muscles.routes.segments, strict=True):
        pulley, frames = segment["pulley"], statics.frames
        start, end = segment_ends(segment, frames)
        wrap = wrap_round(pulley, frames, start, end)
        side = np.add(*wrap.spokes) @ frames[pulley["body"]]["rotation"] * np.sign(np.pi - wrap.arc)
        model.site(site).pos = pulley["centre"] + 1.2 * pulley["radius"] * side / np.linalg.norm(side)
        model.site(site).sameframe, wrapped = 0, wrapped + (wrap.arc > 0)
    data.qpos, arms = angles, []
    for data.qvel in np.eye(3):
        mujoco.mj_forward(model, data)
        arms.append(data.ten_velocity[0])
    off = np.abs(statics.moment_arms[0] - arms).max() / np.abs(arms).max()
    return abs(statics.lengths[0] / data.ten_length[0] - 1), off, wrapped


def with_parts(*parts: str) -> Robot:
    """Return `muscle` with pulleys or eyelets at its knees, pins at its joints, or a tendon on each muscle."""
    muscles = yaml.safe_load(find_file("muscle").read_text())["muscles"]
    for muscle in muscles:
        start, end = muscle["path"]
        if "tendons" in parts:
            muscle["tendon"] = {"stiffness": "500 N/mm" if muscle["type"] == "leg" else "100 N/mm"}
        if "pulleys" in parts and "_knee_" in muscle["name"]:
            wrap = "counterclockwise" if start["at"][0] > 0 else "clockwise"
            pulley = {"diameter": "54 mm", "axis": [0, 1, 0], "wrap": wrap}
            muscle["path"].insert(1, {"link": end["link"], "at": [0, end["at"][1], 0], "pulley": pulley})
        if "eyelets" in parts and "_knee_" in muscle["name"]:
            x, y, z = start["at"]
            muscle["path"].insert(1, {"link": start["link"], "at": [1.1 * x, y, -0.235], "friction": 0.15})
            start["at"], muscle["tendon"] = [x, y, z + 0.07], muscle.get("tendon", {}) | {"length": "70 mm"}
    neck = {f"neck{joint}": {"diameter": "3 mm", "friction": 0.1} for joint in (1, 2, 3)}
    pins = {"pins": {"diameter": "8 mm", "friction": 0.1, "joints": neck}} if "pins" in parts else {}
    return load_robot("muscle", {"muscles": muscles, **pins})


def time_walk(robot: Robot) -> float:
    """Return the least CPU time of a walk of 30 s."""
    times = []
    for _ in range(4):
        start = time.process_time()
        assert not walk(robot, 0.2).fell
        times.append(time.process_time() - start)
    return min(times)


def main(count: int = 100) -> None:
    rows, refused = [], 0
    for seed in range(count):
        random = np.random.default_rng(seed)
        with tempfile.TemporaryDirectory() as folder:
            try:
                robot = random_arm(random, Path(folder))
            except InputError:
                refused += 1
                continue
        model = mujoco_twin(robot)
        rows += [compare(robot, model, angles) for angles in random.uniform(-SWING, SWING, (POSTURES, 3))]
    lengths, arms, wrapped = np.transpose(rows)
    print(f"{count - refused} arms, and {refused} refused, at {len(rows)} postures")
    print(f"{wrapped.mean() / 2:.0%} of the pulleys were wrapped")
    print(
        f"the largest relative errors are {lengths.max():.1e} in length, and {arms.max():.1e} in moment arm"
    )
    plain = time_walk(with_parts())
    for parts in (*zip(PARTS), PARTS):
        print(
            f"a walk with {', '.join(parts)}: {time_walk(with_parts(*parts)) / plain:.2f} times the CPU time"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
