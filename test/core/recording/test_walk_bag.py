import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation

from bathypod import __version__
from bathypod.base.errors import InputError
from bathypod.devices.signals import Velocity
from bathypod.experiments.walk import walk
from bathypod.messages.topics import CONTROL_ORDERS
from bathypod.recording.bag import Bag
from bathypod.recording.provenance import provenance_of, read_provenance
from bathypod.recording.replay_plan import plan_replay
from bathypod.recording.walk_bag import walk_bag
from bathypod.robot.description import load_robot
from bathypod.robot.kinematics import body_frames

FORMAT_1 = Path(__file__).with_name("format1.mcap")
"""0.06 s of the muscle robot, as 0.1.0 wrote it. Never write it again."""


def test_another_reader_gets_the_walk_back_by_the_bags_own_definitions(walked):
    bag, robot, seen, result = walked
    with AnyReader([bag.path]) as reader:

        def messages(topic):
            rows = reader.messages(reader.topics[topic].connections)
            return [reader.deserialize(data, connection.msgtype) for connection, _, data in rows]

        states, verdicts = messages("/joint_states"), messages("/stability")
    assert states[0].name == list(robot.joint_names)
    assert np.array_equal([state.position for state in states], seen.group("angle"))
    for chain in verdicts[-1].chains:
        assert chain.margin >= result.min_margins[chain.name] - 0.1
        assert np.array_equal(chain.minor_signs, np.sign(chain.minors))


def test_the_frames_form_one_tree_that_puts_each_link_where_the_kinematics_does(walked):
    bag, robot, seen, _ = walked
    frames = dict(bag.static_frames)
    for raw in bag.read({"/tf"}):
        if raw[1] == 6 * 10**9:
            frames |= {frame.child_frame_id: frame for frame in bag.decode(raw).transforms}

    def place(name, root):
        point = np.zeros(3)
        while name != root:
            shift, turn = frames[name].transform.translation, frames[name].transform.rotation
            point = (
                Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).apply(point)
                + np.r_[shift.x, shift.y, shift.z]
            )
            name = frames[name].header.frame_id
        return point

    bodies = body_frames(robot.skeleton.bodies, seen.group("angle")[600])
    for name, link in robot.skeleton.links.items():
        expected = bodies[link.body]["position"] + bodies[link.body]["rotation"] @ link.position
        assert place(name, "base_link") == pytest.approx(expected, abs=1e-12)
    assert place("base_link", "odom") == pytest.approx(seen.columns("x", "y", "z")[600])
    assert np.linalg.norm(place("bellows_tip", "bellows_base")) == pytest.approx(
        robot.settings.bellows.length
    )


def test_a_walk_that_is_interrupted_leaves_a_whole_bag(tmp_path):
    def interrupt(tick, _):
        if tick.sensors.time > 0.095:
            raise KeyboardInterrupt

    robot = load_robot("motor")
    with pytest.raises(KeyboardInterrupt), walk_bag(robot, Velocity(), tmp_path) as observe:
        walk(robot, 0.0, duration=1.0, observers=[interrupt, observe])
    bag = Bag(tmp_path)
    assert (bag.damage, bag.topics["/joint_commands"].count) == ([], 10)
    assert {path.name for path in tmp_path.iterdir()} == {"metadata.yaml", "walk.mcap"}


def test_a_replay_gets_the_recorded_robot_and_none_of_its_orders(walked, tmp_path):
    bag, robot, *_ = walked
    plan = plan_replay(bag.path, tmp_path)
    again = load_robot(plan.robot)
    assert (again.settings.water.density, again.wet_weight) == (1010, robot.wet_weight)
    assert bag.provenance("").version == __version__
    assert {"joint_states", "stability", "replay/joint_targets"} <= plan.topics.keys()
    assert not plan.topics.keys() & {"cmd_vel", *CONTROL_ORDERS}


def test_a_bag_that_was_recorded_under_hardware_is_played_elsewhere(bags, tmp_path):
    rows = [
        (0, f"/rig/hardware/{topic}", bags.joints(0, ["hip"], [0.0]))
        for topic in ("joint_states", "joint_commands")
    ]
    plan = plan_replay(bags.write("bag", rows), tmp_path)
    assert (plan.namespace, plan.topics) == ("rig", {"joint_states": "/rig/hardware/joint_states"})


def test_meshes_and_ballast_outlive_the_robots_files(tmp_path):
    (mine := tmp_path / "mine").mkdir()
    trimesh.creation.box([0.1, 0.2, 0.3]).export(mine / "hull.stl")
    (mine / "box.urdf").write_text(
        '<robot name="box"><link name="hull"><inertial><mass value="5"/>'
        '<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>'
        '<collision><geometry><mesh filename="package://mine/hull.stl"/></geometry></collision></link></robot>'
    )
    (mine / "box.yaml").write_text("urdf: box.urdf\nlinks: {hull: {ballast: {mass: 2 kg}}}\n")
    text = provenance_of(load_robot(mine / "box.yaml").settings, lockstep=False).model_dump_json()
    shutil.rmtree(mine)
    robot = load_robot(read_provenance(text).unpack(tmp_path))
    assert (robot.mass, robot.volume) == pytest.approx((7, 0.006), rel=1e-3)


def test_a_bag_of_the_first_format_opens_whole(bathypod, tmp_path):
    bag = Bag(FORMAT_1)
    assert all(bag.decode(raw) is not None for raw in bag.read(bag.topics))
    assert len(load_robot(plan_replay(FORMAT_1, tmp_path).robot).muscles.names) == 32
    answer = bathypod("report", FORMAT_1, "-o", tmp_path / "page.html", "--json").json
    assert (answer["duration"], answer["problems"]) == (pytest.approx(0.05), [])


def test_a_later_format_asks_for_a_later_release():
    with pytest.raises(InputError, match=r"Bathypod 9\.0; upgrade"):
        read_provenance(json.dumps({"format": 99, "version": "9.0"}))


def test_a_recorded_pressure_that_a_file_may_no_longer_leave_bare_keeps_its_meaning(tmp_path):
    document = load_robot("chain").settings.document
    document["pairs"][0]["pressure"], document["pairs"][3]["pressure"] = "400", "0.4 mPa"
    stored = {"format": 1, "version": "0.1.0", "source": "old.yaml", "lockstep": True, "settings": document}
    pairs = load_robot(read_provenance(json.dumps(stored)).unpack(tmp_path)).settings.pairs
    assert [pair.pressure for pair in pairs] == pytest.approx([400, 3e5, 3e5, 4e-4])
