from xml.etree import ElementTree

import numpy as np
import pytest
import yaml

from bathypod.base.errors import InputError
from bathypod.control.hardware.ros2_control import (
    Handover,
    control_description,
    joint_order,
    motor_controller,
)
from bathypod.robot.description import load_robot
from bathypod.settings.bundled import find_file

MOTOR = load_robot("motor")
REAL = '<ros2_control name="own" type="system"><hardware><plugin>lab/Real</plugin></hardware></ros2_control>'


def described(section, file="motor"):
    robot = load_robot(file, [f"hardware.ros2_control={section}"])
    tree = ElementTree.fromstring(control_description(robot, robot.settings.hardware.ros2_control))
    return tree.findall("ros2_control")


def parameters(element):
    return {each.get("name"): each.text for each in element.findall("param")}


def test_a_users_plugin_gets_its_parameters_and_every_joint():
    (system,) = described(
        "{plugin: lab/Bus, parameters: {port: can0, brake: true}, joints: {rf_hip: {id: 3}}}"
    )
    assert system.findtext("hardware/plugin") == "lab/Bus"
    assert parameters(system.find("hardware")) == {"port": "can0", "brake": "true"}
    joints = {joint.get("name"): parameters(joint) for joint in system.findall("joint")}
    assert joints == {name: {} for name in MOTOR.joint_names} | {"rf_hip": {"id": "3"}}


def test_the_mock_never_starts_the_hardware_that_the_urdf_names(tmp_path):
    (tmp_path / "own.urdf").write_text(MOTOR.skeleton.urdf.replace("</robot>", f"{REAL}</robot>"))
    file = tmp_path / "own.yaml"
    file.write_text(yaml.safe_dump(yaml.safe_load(find_file("motor").read_text()) | {"urdf": "own.urdf"}))
    for plugin, started in (("mock", "mock_components/GenericSystem"), ("urdf", "lab/Real")):
        systems = described(f"{{plugin: {plugin}}}", file)
        assert [system.findtext("hardware/plugin") for system in systems] == [started]


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("{plugin: mocks}", "should be mock, urdf or a plugin"),
        ("{plugin: urdf}", "has no <ros2_control>"),
        ("{plugin: lab/Bus, joints: {lf_hipp: {id: 1}}}", "did you mean 'lf_hip'"),
    ],
)
def test_hardware_that_cannot_be_started_is_refused(section, message):
    with pytest.raises(InputError, match=message):
        described(section)


def test_an_output_needs_motors_and_a_format_1_file_may_list_their_order():
    with pytest.raises(InputError, match="no motors"):
        motor_controller(load_robot("chain", ["hardware.motor_output=trajectory"]))
    older = load_robot("motor", ["hardware={motor_output: array, joint_order: [lf_hip, lf_ankle]}"])
    assert older.settings.hardware.motor_output == "array"


def test_the_joints_go_in_the_controllers_order_and_only_as_positions():
    names = MOTOR.joint_names[3:] + MOTOR.joint_names[:3]
    assert joint_order(MOTOR, [f"{name}/position" for name in names]).tolist() == [3, 4, 5, 6, 7, 0, 1, 2]
    with pytest.raises(InputError, match=f"it lacks {names[0]}"):
        joint_order(MOTOR, [f"{name}/position" for name in names[1:]])
    with pytest.raises(InputError, match="effort, which is no position"):
        joint_order(MOTOR, [f"{name}/effort" for name in names])


def test_a_controller_that_comes_back_gets_nothing_until_the_robot_is_armed_and_then_no_step():
    handover, commands, sagged = Handover(), np.array([1.0, 0.0]), np.array([0.8, 0.0])
    assert handover.positions(commands, commands, holding=False).tolist() == [1.0, 0.0]
    assert handover.positions(commands, sagged, holding=True).tolist() == [1.0, 0.0]
    handover.lose()
    assert handover.positions(commands, sagged, holding=True) is None
    assert handover.positions(commands, sagged * np.nan, holding=False) is None
    sent = np.array([handover.positions(commands, sagged, holding=False) for _ in range(100)])
    assert sent[0] == pytest.approx(sagged)
    assert np.abs(np.diff(sent, axis=0)).max() < 0.01
    assert sent[-1].tolist() == [1.0, 0.0]
