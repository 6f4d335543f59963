import pytest

from bathypod.base.errors import InputError
from bathypod.robot.description import load_robot

URDF = """<robot name="arm">
  <link name="base"/>
  <link name="arm">
    <inertial><mass value="2"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><geometry><mesh filename="package://absent/arm.dae"/></geometry></visual>
    <collision><geometry><box size="0.1 0.2 0.3"/></geometry></collision>
  </link>
  <joint name="hinge" type="revolute">
    <parent link="base"/><child link="arm"/><limit lower="0.2" upper="1" effort="0" velocity="3"/>
  </joint>
</robot>"""


@pytest.mark.parametrize(
    ("head", "encoding"),
    [
        ("", "utf-8-sig"),
        ("", "utf-16"),
        ('\n<?xml version="1.0" encoding="windows-1252"?><!-- m² -->', "cp1252"),
    ],
)
def test_a_bare_urdf_is_a_robot_that_stands_within_its_limits(tmp_path, head, encoding):
    (tmp_path / "arm.urdf").write_text(head + URDF, encoding=encoding)
    robot = load_robot(tmp_path / "arm.urdf")
    assert (robot.mass, robot.volume, *robot.stand) == pytest.approx((2, 0.006, 0.2))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('value="2"', 'value="2,5"', "link 'arm': value=\"2,5\" should be a number"),
        ('izz="1"', 'izz="3"', "link 'arm': no body has the principal inertias"),
        ("0.1 0.2 0.3", "0.1 0.2", "link 'arm': size=.* 3 numbers"),
        ('parent link="base"', 'parent link="bsae"', "joint 'hinge': no link 'bsae'; did you mean 'base'"),
        ("revolute", "planar", "joint 'hinge': the type 'planar' is not supported"),
        ('upper="1"', 'upper="0"', "joint 'hinge': its lower limit is above"),
        ("</robot>", '<link name="loose"/></robot>', "not joined to the rest: loose"),
        ("</robot>", "", "line 11"),
        (URDF, "", "the file is empty"),
    ],
)
def test_a_urdf_that_the_parser_would_misread_is_refused(tmp_path, old, new, message):
    (tmp_path / "arm.urdf").write_text(URDF.replace(old, new))
    with pytest.raises(InputError, match=message):
        load_robot(tmp_path / "arm.urdf")
