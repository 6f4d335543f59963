from dataclasses import replace

import numpy as np
import pinocchio as pin
import pytest

from bathypod.base.errors import InputError
from bathypod.importing.balance import balance
from bathypod.importing.draft import Draft, robot_file
from bathypod.importing.limbs import find_axes, find_legs
from bathypod.importing.lying import lying_pose
from bathypod.importing.stance import lack_of_room, standing_poses
from bathypod.robot.description import load_robot


def with_legs(urdf, *overrides):
    limbs = find_legs(load_robot(urdf))
    return replace(load_robot(urdf, overrides), legs=tuple(limb.leg for limb in limbs)), limbs


@pytest.mark.parametrize("build", ["paddling", "telescopic", "three_pitch", "ankles"])
def test_the_pose_is_level_mirrored_and_has_room_to_step(quadruped, build):
    robot, limbs = with_legs(quadruped(build))
    assert lack_of_room(robot) is not None
    pose = next(p for p in standing_poses(robot, limbs) if lack_of_room(replace(robot, stand=p)) is None)
    model = pin.buildModelFromXML(robot.skeleton.urdf)
    data = model.createData()
    pin.forwardKinematics(model, data, pose)
    feet = np.array([data.oMi[leg.body].act(leg.centre) for leg in robot.legs])
    assert np.ptp(feet[:, 2]) < 1e-3
    assert feet[::2] == pytest.approx(feet[1::2] * (1, -1, 1), abs=2e-3)


@pytest.mark.parametrize(
    ("build", "rpy", "named", "axes"),
    [
        ("dog", "", False, ("x", "z")),
        ("sprawling", "", False, ("x", "z")),
        ("dog", "0 0 -1.5708", False, ("-y", "z")),
        ("dog", "3.1416 0 0", False, ("x", "-z")),
        ("dog", "0 0 3.1416", True, ("-x", "z")),
        ("sprawling", "0 0 1.5708", True, ("y", "z")),
        ("paddling", "-1.5708 0 0", False, ("x", "y")),
    ],
)
def test_the_way_that_a_robot_faces_is_found(quadruped, build, rpy, named, axes):
    urdf = quadruped(build, rpy=rpy)
    if named:
        urdf.write_text(urdf.read_text().replace("part0", "FL_").replace("part1", "FR_"))
    assert find_axes(load_robot(urdf)) == axes


def test_legs_that_fold_freely_lay_the_belly_on_the_ground(quadruped):
    robot, limbs = with_legs(quadruped("sprawling"), "motors={stiffness: 50, damping: 1}")
    robot = replace(robot, stand=next(standing_poses(robot, limbs)))
    soles = balance(replace(robot, stand=lying_pose(robot, limbs))).soles[:, 2]
    assert soles == pytest.approx([-0.03] * 4, abs=0.007)  # The trunk is 0.06 m high.


def test_a_robot_that_could_not_rise_again_is_left_standing(quadruped):
    robot, limbs = with_legs(quadruped("sprawling", effort=0.01), "motors={stiffness: 50, damping: 1}")
    robot = replace(robot, stand=next(standing_poses(robot, limbs)))
    assert lying_pose(robot, limbs) == pytest.approx(robot.stand)


def test_a_leg_without_a_foot_link_ends_at_the_tip_of_its_last_shape(quadruped):
    for meshes in (False, True):
        leg = find_legs(load_robot(quadruped("meshes", meshes=meshes)))[0].leg
        assert leg.centre - (0, 0, leg.radius) == pytest.approx((0, 0, -0.18), abs=1e-3)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ((1,), "needs four, six or eight legs .* has 2: 'part09'"),
        ((1, 0.5, 0, -0.5, -1), "more than 8 limbs"),
    ],
)
def test_too_few_legs_or_too_many_are_refused(quadruped, rows, message):
    with pytest.raises(InputError, match=message):
        find_legs(load_robot(quadruped("dog", rows=rows)))


def test_a_leg_whose_friction_beats_its_motor_is_named(quadruped):
    urdf = quadruped("dog")
    urdf.write_text(urdf.read_text().replace("<limit", '<dynamics friction="10000"/><limit'))
    with pytest.raises(InputError, match="joint 'to_part00' cannot move: its friction of 10000"):
        find_legs(load_robot(urdf))


def test_the_trim_is_the_attitude_that_it_takes_adrift(bathypod, quadruped):
    urdf = quadruped("meshes", meshes=False, centre=(0.01, 0.004, -0.03))
    robot, _ = with_legs(urdf)
    neutral = f"water.density={robot.mass / robot.volume}"
    adrift = bathypod("drop", urdf, "--set", neutral, "--height", 5, "--duration", 100, "--json").json
    assert balance(robot).trim == pytest.approx(adrift["rpy"][:2], abs=0.02)


def test_awkward_names_survive_the_file(quadruped, tmp_path):
    urdf = quadruped("dog")
    feet = ["null", "no", "a: #b", "1e3"]
    text = urdf.read_text()
    for number, name in enumerate(feet):
        text = text.replace(f'"part{number}9"', f'"{name}"')
    urdf.write_text(text)
    draft = Draft(urdf, ["water.density=1 g/cm^3"], {"feet": feet})
    output = tmp_path / "robot.yaml"
    output.write_text(robot_file(draft.build().settings, output, [("robot", "x\ngravity: 0")]))
    settings = load_robot(output).settings
    assert (list(settings.feet), settings.gravity) == (feet, 9.81)
    assert settings.water.density == pytest.approx(1000)
