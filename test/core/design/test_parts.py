from itertools import pairwise
from pathlib import Path

import coal
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bathypod.base.errors import InputError
from bathypod.design.brackets import bracket_size
from bathypod.design.catalogue import usable_types
from bathypod.design.drafts import leg_plan, mirror_twins
from bathypod.design.layout import lay_out
from bathypod.design.needs import Needs
from bathypod.design.parts import muscle_parts
from bathypod.design.plans import Plan
from bathypod.design.sizes import swollen_diameter
from bathypod.importing.limbs import find_legs
from bathypod.robot.description import load_robot
from bathypod.robot.kinematics import body_frames, point_on
from bathypod.robot.routing import muscle_length, path_points
from bathypod.settings.model import load_settings
from bathypod.settings.muscles import MuscleType
from bathypod.settings.overrides import ABSENT
from bathypod.trials import runner
from bathypod.trials.variants import variant
from bathypod.water.shapes import BOX, CYLINDER

DUGONG = Path(__file__).parents[1] / "loop" / "dugong" / "dugong-muscles.yaml"


def coal_shapes(skeleton):
    """Each shape's body, its true geometry as Coal has it, and its place in that body."""
    for shape in map(skeleton.in_body, skeleton.shapes):
        if shape.mesh:
            geometry = coal.BVHModelOBBRSS()
            geometry.beginModel(0, 0)
            geometry.addVertices(shape.mesh.triangles.reshape(-1, 3))
            geometry.addTriangles(np.arange(3 * len(shape.mesh.triangles)).reshape(-1, 3))
            geometry.endModel()
        elif shape.kind == BOX:
            geometry = coal.Box(*2 * shape.half)
        else:
            geometry = (
                coal.Cylinder(shape.half[0], 2 * shape.half[2])
                if shape.kind == CYLINDER
                else coal.Sphere(shape.half[0])
            )
        yield (
            shape,
            skeleton.links[shape.link].body,
            geometry,
            coal.Transform3s(shape.rotation, shape.position),
        )


def distance(*placed):
    return coal.distance(*placed, coal.DistanceRequest(), coal.DistanceResult())


def assert_brackets_are_true(robot):
    shapes = [
        each for each in coal_shapes(robot.skeleton) if not each[0].link.endswith(("_ballast", "_part"))
    ]
    for anchor in (anchor for muscle in muscle_parts(robot) for anchor in muscle.anchors):
        link = robot.skeleton.links[anchor.link]
        own = [each for each in shapes if each[1] == link.body]
        place = link.in_body(anchor.at)
        if any(shape.contains((place - shape.position)[None] @ shape.rotation) for shape, *_ in own):
            assert anchor.bracket == 0
            continue
        balls = [(coal.Sphere(0.0), coal.Transform3s(link.in_body(at))) for at in (anchor.at, anchor.foot)]
        found = [min(distance(*shape[2:], *ball) for shape in own) for ball in balls]
        assert found == pytest.approx([anchor.bracket, 0], abs=1e-5)
        assert anchor.at == pytest.approx(anchor.foot + anchor.bracket * np.array(anchor.normal), abs=1e-5)


@pytest.mark.parametrize("name", [DUGONG, "muscle"])
def test_a_bracket_is_listed_at_its_distance_from_the_true_surface(name):
    assert_brackets_are_true(load_robot(name))


def test_the_fittings_take_their_length_from_the_path():
    bare = load_robot("leg")
    kind, muscle = next(iter(bare.settings.muscle_types)), bare.muscles.records[0]
    fitted = load_robot("leg", {f"muscle_types.{kind}.fitting_length": "12 mm"})
    frames = body_frames(bare.skeleton.bodies, bare.stand)
    lengths = [
        muscle_length(robot.muscles.records[0], robot.muscles.routes, frames) for robot in (bare, fitted)
    ]
    assert lengths[0] - lengths[1] == pytest.approx(0.024)
    assert (muscle_parts(fitted)[0].fitting_length, muscle_parts(fitted)[0].tendon_length) == (0.012, 0)
    with pytest.raises(InputError, match="its fitting_length leaves no room"):
        load_robot("leg", {f"muscle_types.{kind}.fitting_length": float(muscle["rest_length"])})


def test_an_ideal_braid_swells_until_its_fibres_lie_at_the_neutral_angle():
    kind = MuscleType(law="schulte", diameter="5 mm", braid_angle="25 deg", max_pressure="6 bar")
    inner, shrunk = 5 * np.sin(np.radians(54.7356)) / np.sin(np.radians(25)), 3**-0.5 / np.cos(np.radians(25))
    assert 1e3 * swollen_diameter(kind) == pytest.approx(np.sqrt(inner**2 + (8**2 - 5**2) / shrunk), rel=1e-3)


def finished_solids(robot, parts, frames):
    """Yield each muscle's name and solids at one pose, as Coal's capsules, from the parts list alone.

    Each comes with the body that it stands on, if it is a bracket.
    """

    def capsule(start, end, diameter):
        way = np.subtract(end, start) + 1e-12
        turn = Rotation.align_vectors(way, [0, 0, 1])[0].as_matrix()
        return coal.Capsule(diameter / 2, np.linalg.norm(way)), coal.Transform3s(turn, (start + end) / 2)

    for part, record in zip(parts, robot.muscles.records, strict=True):
        line = path_points(record, robot.muscles.routes, frames)
        fitted = muscle_length(record, robot.muscles.routes, frames) + 2 * part.fitting_length
        assert fitted <= np.linalg.norm(line[1] - line[0]) + 2e-4  # It is straight, and on no pulley.
        assert fitted <= part.cut_length * (1 + record["max_stretch"]) + 2 * part.fitting_length
        tip = line[0] + fitted * (line[1] - line[0]) / np.linalg.norm(line[1] - line[0])
        yield part.name, None, capsule(line[0], tip, max(part.swollen_diameter, part.fitting_diameter))
        for ends in pairwise([tip, *line[1:]]):
            yield part.name, None, capsule(*ends, part.tendon_diameter)
        for anchor in (part.anchors[0], part.anchors[-1])[: 2 - part.anchors[-1].is_tied]:
            link = robot.skeleton.links[anchor.link]
            ends = (
                np.array(point_on(frames[link.body], link.in_body(at))) for at in (anchor.foot, anchor.at)
            )
            yield part.name, link.body, capsule(*ends, bracket_size(anchor.load, anchor.bracket).diameter)


def least_clearance(robot, poses):
    """Return the least distance of any muscle, tendon or bracket from a link or from another's, and between which."""
    parts, shapes, least = muscle_parts(robot), list(coal_shapes(robot.skeleton)), (np.inf,)
    for angles in poses:
        frames = body_frames(robot.skeleton.bodies, angles)
        solids, count = list(finished_solids(robot, parts, frames)), 0
        for shape, body, geometry, place in shapes:
            solids.append(
                (
                    shape.link,
                    body,
                    (geometry, coal.Transform3s(frames[body]["rotation"], frames[body]["position"]) * place),
                )
            )
            count += 1
        objects = [coal.CollisionObject(*placed) for *_, placed in solids]
        boxes = np.array([[each.getAABB().min_, each.getAABB().max_] for each in objects])
        is_near = (boxes[:, None, 0] < boxes[:, 1] + 0.003).all(axis=2)
        for i, j in np.argwhere(np.triu(is_near & is_near.T, 1)[:-count]):
            (name, body, one), (other, its_body, two) = solids[i], solids[j]
            if name != other and not (j >= len(solids) - count and body == its_body):
                least = min(least, (distance(*one, *two), name, other))
    return least


def range_poses(robot, count):
    """Move each leg through its stops while the others stand."""
    random, joints = np.random.default_rng(1), robot.skeleton.joints
    chains = [chain for chain in robot.chains.values() if len(chain.muscles)]
    for index in range(count):
        chain, pose = chains[index % len(chains)], robot.stand.copy()
        shares = random.uniform(-0.3, 1.3, len(pose)).clip(0, 1)
        pose[chain.joints] = (joints["lower"] + shares * (joints["upper"] - joints["lower"]))[chain.joints]
        yield pose


def sketched_legs(file, overrides, torque, count):
    """Return a robot without its muscles, and the plans of its first pairs of legs for a made-up stride."""
    robot = variant(
        load_robot(file, overrides).settings,
        {"muscles": ABSENT, "valves": ABSENT, "stops": ABSENT, "lie": ABSENT},
    )
    phases = np.linspace(0, 2 * np.pi, Needs.stride, endpoint=False)[:, None] + np.arange(len(robot.stand))
    needs = Needs(robot.stand + 0.15 * np.sin(phases), torque * np.cos(phases))
    return robot, [
        leg_plan(robot, *legs, needs, 1.0) for legs in mirror_twins(robot, find_legs(robot))[:count]
    ]


def laid_out(robot, plans, jobs=1):
    layout = lay_out(plans, usable_types(robot.settings), runner=runner.Runner(jobs))
    assert layout.shortfall == ""
    return variant(robot.settings, layout.changes)


def test_muscles_of_few_kinds_clear_the_true_meshes_and_each_other_over_the_whole_range():
    robot = laid_out(
        *sketched_legs(DUGONG, {"design": {"kinds": 2, "two_joints": False, "muscles": ["d5"]}}, 0.4, 1)
    )
    parts = muscle_parts(robot)
    assert len(parts) == 12
    assert len({(part.type, part.cut_length) for part in parts}) <= 2
    assert all(part.cut_length >= 10 * part.diameter - 1e-9 and part.fitting_length > 0.01 for part in parts)
    assert least_clearance(robot, [robot.stand, *range_poses(robot, 16)])[0] > 0
    assert_brackets_are_true(robot)


def test_a_muscle_that_is_longer_than_its_links_lies_on_the_one_before_and_turns_only_its_own_joint(
    tmp_path, monkeypatch
):
    (file := tmp_path / "rig.yaml").write_text("""
format: 2
chain: {links: [200 mm, 50 mm, 50 mm]}
design: {muscles: [d5], cut_length: [120 mm, 140 mm], bracket: 15 mm}
""")
    bare = variant(load_settings(file), {})
    angles = np.outer(0.3 * np.sin(np.arange(8)), [0, 1])
    demands = 0.1 * angles[:, 1:], np.zeros((8, 1, 1)), np.full(8, 0.1), 0.05
    stops = np.array([[-0.4], [0.4]])
    robot = laid_out(bare, plans := [Plan(bare, [1], None, 0.15, stops, angles, *demands, 8, walks=True)])
    # Workers get pickled copies of their jobs, and do some that are never asked for.
    monkeypatch.setattr(runner, "_in_processes", lambda jobs, _: [runner._do_packed(*job) for job in jobs])
    assert laid_out(bare, plans, jobs=2).settings.muscles == robot.settings.muscles
    assert [part.anchors[0].link for part in muscle_parts(robot)] == ["link0"] * 2
    for muscle in robot.muscles.records:
        poses = [body_frames(robot.skeleton.bodies, pose) for pose in 0.3 * np.eye(3, 2, -1)]
        lengths = [muscle_length(muscle, robot.muscles.routes, frames) for frames in poses]
        assert lengths[1] == pytest.approx(lengths[0], abs=1e-6)
        assert abs(lengths[2] - lengths[0]) > 5e-4
    assert least_clearance(robot, range_poses(robot, 4))[0] > 0
