import json
import shutil
import zlib
from collections import defaultdict
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import pytest
import trimesh
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation

from bathypod import __version__, report
from bathypod.base.errors import InputError
from bathypod.control.bellows_estimator import BellowsEstimator
from bathypod.control.monitor import StabilityMonitor
from bathypod.experiments.walk import walk
from bathypod.messages.topics import COMMANDS, CONTROL_ORDERS, REQUESTS
from bathypod.messages.writing import Writer
from bathypod.recording import walk_bag
from bathypod.recording.bag import Bag
from bathypod.recording.definitions import BagTypes
from bathypod.recording.provenance import provenance_of, read_provenance
from bathypod.recording.replay_plan import plan_replay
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


def numbers_and_texts(value):
    """Every leaf of a message in order, with a text as its checksum."""
    if is_dataclass(value):
        value = [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, list | np.ndarray):
        return [leaf for each in value for leaf in numbers_and_texts(each)]
    return [zlib.crc32(value.encode()) if isinstance(value, str) else float(value)]


@pytest.mark.parametrize(
    ("name", "overrides", "duration"),
    [
        (
            "muscle",
            [
                "sensors.velocity=true",
                "sensors.pressure_noise=1 kPa",
                "bellows.estimator.pressure_noise=0",
                "valves.tank={volume: 3 L, pressure: 200 bar}",
            ],
            3.2,
        ),
        ("motor", ["sim.faults=[{kind: silent_sensor, sensor: imu, start: 0.2, duration: 0.3}]"], 0.8),
    ],
)
def test_a_bag_holds_what_the_nodes_would_send_one_message_at_a_time(
    tmp_path, monkeypatch, name, overrides, duration
):
    monkeypatch.setattr(walk_bag, "_TAPE_TICKS", 70)
    robot, sent = load_robot(name, overrides), defaultdict(list)
    write, monitor = Writer(BagTypes(), robot), robot.muscles.names and StabilityMonitor(robot)
    estimator = robot.settings.bellows and BellowsEstimator(robot.settings.bellows)

    def publish(tick, simulator):
        stamp = write.stamp(time := tick.sensors.time)
        out = write.sensors(stamp, tick.sensors) + write.odometry(stamp, "odom", simulator.root)
        out += write.orders(stamp, REQUESTS, tick.requests) + write.orders(stamp, COMMANDS, tick.commands)
        out += write.odometry(stamp, "odom/estimate", tick.motion) if write.estimate_is_due(time) else []
        if monitor and (statuses := monitor.update(tick.sensors, tick.requests.positions)):
            out += write.stability(stamp, statuses)
        if estimator:
            estimator.add_pressures(time, tick.sensors.bellows_pressures)
            out += write.tip(stamp, estimator.estimate(time).tip)
        for topic, message in out + write.gate(stamp, time, "/safety_gate", tick.gate):
            sent[f"/{topic}"] += (
                [message] if round(100 * time) % 7 == 0 or topic == "safety/state" else [None]
            )

    walk(robot, 0.2, duration=duration, observers=[publish], out=tmp_path, plot_format=None, endurance=False)
    stored = defaultdict(list)
    for raw in (bag := Bag(tmp_path)).read(sent):
        stored[raw[0].name].append(raw)
    assert len(stored) >= 9
    for topic in (topic for topic in sent if not topic.startswith("//")):  # Others send on those too.
        for raw, message in zip(stored[topic], sent[topic], strict=True):
            if message:
                expected = pytest.approx(numbers_and_texts(message), rel=1e-10, abs=1e-12, nan_ok=True)
                assert numbers_and_texts(bag.decode(raw)) == expected, topic


def test_a_reader_that_goes_by_the_index_finds_each_message(walked):
    with (walked[0].path / "walk.mcap").open("rb") as file:
        reader = make_reader(file)
        found = [message.log_time for *_, message in reader.iter_messages(["/odom"])]
        summary = reader.get_summary()
    assert found == list(range(0, 7 * 10**9, 10**7))
    assert len(summary.chunk_indexes) > 3
    assert summary.statistics.message_count == sum(survey.count for survey in walked[0].topics.values())


def test_a_walk_that_is_interrupted_leaves_a_whole_bag(tmp_path):
    def interrupt(tick, _):
        if tick.sensors.time > 0.095:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        walk("motor", 0.0, duration=1.0, observers=[interrupt], out=tmp_path)
    bag = Bag(tmp_path)
    assert (bag.damage, bag.topics["/joint_commands"].count) == ([], 10)
    assert {path.name for path in tmp_path.glob("[!.]*")} == {"metadata.yaml", "walk.mcap"}


def test_a_walk_to_goals_stores_them_in_place_of_a_command_and_can_be_reported(tmp_path):
    walk("motor", goto=[(1, 0), (1, -2)], duration=0.5, out=tmp_path, plot_format=None)
    bag = Bag(tmp_path)
    points = [each.pose.position for each in bag.decode(bag.topics["/plan"].last).poses]
    assert [(point.x, point.y) for point in points] == [(1, 0), (1, -2)]
    assert "/cmd_vel" not in bag.topics
    assert [problem.code for problem in report(tmp_path).problems] == ["not_at_goal"]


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
