"""URDFs as their authors leave them: each loads as meant, or is refused with its cause."""

import math
import shutil
from pathlib import Path

import numpy as np
import pytest

from bathypod.base.errors import InputError
from bathypod.experiments.drop import drop
from bathypod.robot.description import load_robot
from bathypod.robot.hulls import buoyancy_centres
from bathypod.robot.kinematics import body_frames
from bathypod.sim.simulator import Simulator

CASES = Path(__file__).parent / "cases"
G, RHO = 9.81, 1025
BOX = '<geometry><box size="0.4 0.2 0.1"/></geometry>'
LIMIT = '<limit lower="-1" upper="1" effort="5" velocity="2"/>'


def link(name, mass=10, moments=(0.05, 0.15, 0.18), collision=BOX, more=""):
    inertia = '<inertia ixx="{}" iyy="{}" izz="{}" ixy="0" ixz="0" iyz="0"/>'.format(*moments)
    inertial = f'<inertial><mass value="{mass}"/>{inertia}</inertial>'
    return f'<link name="{name}">{inertial}<collision>{collision}</collision>{more}</link>'


def limb(name, inside=LIMIT, parent="hull"):
    ends = f'<parent link="{parent}"/><child link="{name}"/><origin xyz="1 0 0"/><axis xyz="0 0 1"/>'
    return link(name) + f'<joint name="{name}" type="revolute">{ends}{inside}</joint>'


def plugin(filename, inside):
    return f'<gazebo><plugin name="water" filename="{filename}">{inside}</plugin></gazebo>'


@pytest.fixture
def load(tmp_path):
    def build(xml, *overrides):
        (tmp_path / "robot.urdf").write_text(f'<robot name="test">{xml}</robot>')
        return load_robot(tmp_path / "robot.urdf", overrides)

    return build


def test_the_bundled_robots_need_no_note():
    for name in ("motor", "muscle", "chain", "neck", "leg", "sphere", "servo"):
        assert load_robot(name).skeleton.notes == ()


def test_a_tank_with_nothing_to_feed_is_refused():
    with pytest.raises(InputError, match="tank: the robot has no muscles"):
        load_robot("motor", ["valves.tank={volume: 12 L, pressure: 200 bar}"])


def test_a_slightly_impossible_inertia_becomes_the_nearest_possible(bathypod, caplog):
    found = bathypod("drop", CASES / "camera_inertia.urdf", "--json").json
    assert found["wet_weight"] == pytest.approx(G * (20.1 - RHO * 0.006))
    assert "link 'camera': no body has this inertia (off by 4%" in found["notes"][0]
    assert found["notes"][0] in caplog.text
    camera = load_robot(CASES / "camera_inertia.urdf").skeleton.bodies["inertia"][0] - np.diag(
        [0.2, 0.3, 0.4]
    )
    assert np.diag(camera) == pytest.approx(np.array([1e-5, 4e-5, 5.2e-5]) + 2e-6 / 3 * np.array([1, 1, -1]))


def test_a_gross_error_of_inertia_is_refused_unless_the_link_hardly_counts(load):
    with pytest.raises(InputError, match="link 'hull': no body has the principal inertias"):
        load(link("hull", moments=(0.05, 0.05, 0.3)))
    robot = load(
        link("hull") + limb("arm").replace("0.05", "1e-5").replace("0.15", "6e-4").replace("0.18", "1e-3")
    )
    least, middle, most = np.linalg.eigvalsh(robot.skeleton.bodies["inertia"][1])
    assert most == pytest.approx(least + middle)


def test_a_placeholder_inertia_is_named_and_replaced_by_that_of_the_shape(load):
    robot = load(link("hull", 12, (1000, 1000, 1000)))
    assert robot.skeleton.bodies["inertia"][0] == pytest.approx(np.diag([0.05, 0.17, 0.2]))
    assert "link 'hull': the inertia is absurd (1000 kg m^2 on 12 kg)" in robot.skeleton.notes[0]


def test_uuv_simulators_tags_give_the_volume_and_where_it_acts():
    robot = load_robot(CASES / "rov_with_tags.urdf")
    assert robot.wet_weight == pytest.approx(G * (11 - RHO * 0.0105))
    assert robot.skeleton.notes == ()
    assert drop(robot, 5, (1.0, 0, 0), 20).rpy[0] == pytest.approx(0, abs=0.2)  # It rights itself.
    assert load_robot(CASES / "rov_with_tags.urdf", ["links.frame.volume=9 L"]).volume == pytest.approx(0.009)


@pytest.mark.parametrize(
    ("tag", "centre"),
    [
        ("<center_of_buoyancy>0 0 0.05</center_of_buoyancy>", (0.05, 0, 0.03)),
        ("", (0.05, 0, -0.02)),
        ("<center_of_volume>0 0 0.05</center_of_volume>", (0, 0, 0.05)),
    ],
)
def test_uuv_simulator_counts_from_the_centre_of_mass_and_gazebo_from_the_link(load, tag, centre):
    tags = plugin(
        "libuuv_underwater_object_ros_plugin.so", f'<link name="hull"><volume>0.0097</volume>{tag}</link>'
    )
    robot = load(link("hull").replace("<mass", '<origin xyz="0.05 0 -0.02"/><mass') + tags)
    assert robot.hulls["displacement"] @ buoyancy_centres(robot.hulls) / 0.0097 == pytest.approx(centre)


def test_uuv_simulators_damping_does_not_turn_a_body_whose_origin_is_elsewhere(load):
    xml = link("hull").replace("<mass", '<origin xyz="0.3 0 0"/><mass')
    robot = load(xml + FOSSEN.replace("<hydrodynamic_model>", "<volume>0.008</volume><hydrodynamic_model>"))
    assert drop(robot, 9, duration=3).rpy == pytest.approx([0, 0, 0], abs=1e-6)


@pytest.mark.parametrize("is_preserved", [False, True])
def test_a_declared_volume_includes_the_links_that_gazebo_merges(load, is_preserved):
    xml = link("hull") + limb("sonar", "").replace("revolute", "fixed")
    xml += f'<gazebo reference="sonar"><preserveFixedJoint>{is_preserved}</preserveFixedJoint></gazebo>'
    xml += plugin("libuuv_underwater_object_ros_plugin.so", '<link name="hull"><volume>0.02</volume></link>')
    assert load(xml).volume == pytest.approx(0.028 if is_preserved else 0.02)


FOSSEN = plugin(
    "libuuv_underwater_object_ros_plugin.so",
    '<fluid_density>1028</fluid_density><link name="hull"><hydrodynamic_model><type>fossen</type>'
    f"<added_mass>{' '.join(map(str, (np.diag([1, 2, 6, 1, 1, 1]) + np.eye(6, k=4) / 9).ravel()))}</added_mass>"
    "<linear_damping>-1 -2 -20 -1 -1 -1</linear_damping>"
    "<quadratic_damping>-3 -4 -70 -1 -1 -1</quadratic_damping></hydrodynamic_model></link>",
)
DERIVATIVES = plugin(
    "gz-sim-hydrodynamics-system",
    "<link_name>hull</link_name><xDotU>-1</xDotU><zDotW>-6</zDotW><zW>-20</zW><zWabsW>-70</zWabsW>"
    "<zDotQ>-0.2</zDotQ><yDotR>0</yDotR>",
)


@pytest.mark.parametrize(
    ("tags", "unused"), [(FOSSEN, "<fluid_density>, <added_mass> off its diagonal"), (DERIVATIVES, "<zDotQ>")]
)
def test_declared_added_mass_and_damping_are_used_and_the_rest_is_named(load, tags, unused):
    robot, weight = load(link("hull") + tags, "water.depth=100"), G * (10 - RHO * 0.008)
    result = drop(robot, 50)
    assert result.initial_acceleration[2] == pytest.approx(-weight / (10 + 6))
    assert -result.velocity[2] == pytest.approx(max(np.roots([70, 20, -weight])), rel=1e-4)
    (note,) = result.notes
    assert note.endswith(f": {unused}")


def test_sdformats_added_mass_is_used(load):
    tag = "<inertial><fluid_added_mass><zz>6</zz></fluid_added_mass></inertial>"
    result = drop(load(link("hull") + f'<gazebo reference="hull">{tag}</gazebo>'), 5, duration=0.01)
    assert result.initial_acceleration[2] == pytest.approx(-G * (10 - RHO * 0.008) / (10 + 6))
    assert result.notes == ()


def test_a_link_that_is_declared_neutral_is_so_in_any_water_until_it_is_ballasted(load):
    xml = link("hull") + plugin(
        "libunderwater_object_plugin.so", '<link name="hull"><neutrally_buoyant>1</neutrally_buoyant></link>'
    )
    assert load(xml, "water.density=1000").wet_weight == pytest.approx(0, abs=1e-9)
    assert load(xml, "links.hull.ballast.mass=1").wet_weight == pytest.approx(G * (1 - RHO / 11340))


@pytest.mark.parametrize(
    ("xml", "named"),
    [
        (link("hull", more=f"<colision>{BOX}</colision>"), "<colision>"),
        (link("hull", collision='<origin ryp="1 0 0"/>' + BOX), "<origin ryp>"),
        (link("hull") + '<gazebo reference="hull"><mu1>0.2</mu1></gazebo>', "<mu1>"),
        (link("hull") + '<gazebo reference="hull"><gravity>0</gravity></gazebo>', "<gravity>"),
        (link("hull") + plugin("gz-sim-lift-drag-system", ""), "gz-sim-lift-drag-system"),
        (
            link("hull") + plugin("libBuoyancyPlugin.so", '<link name="a"><volume>1</volume></link>'),
            "<volume>",
        ),
        (link("hull") + limb("arm", LIMIT + '<dynamics stiffness="3"/>'), "<dynamics stiffness>"),
    ],
)
def test_what_is_left_out_is_named(load, xml, named):
    (note,) = load(xml).skeleton.notes
    assert named in note


def test_a_quaternion_turns_a_shape_as_it_does_a_joint(load):
    quarter = f'quat_xyzw="0 {math.sqrt(0.5)} 0 {math.sqrt(0.5)}"'
    robot = load(link("hull", collision=f"<origin {quarter}/>{BOX}"))
    assert Simulator(robot).root.position[2] == pytest.approx(0.2)
    jointed = load(link("hull") + limb("arm").replace('xyz="1 0 0"', quarter))
    assert jointed.skeleton.bodies["rotation"][1] == pytest.approx(robot.hulls["rotation"][0], abs=1e-7)


def test_a_capsule_has_its_volume(load):
    robot = load(link("hull", collision='<geometry><capsule radius="0.1" length="0.3"/></geometry>'))
    assert robot.volume == pytest.approx(math.pi * 0.01 * (0.3 + 0.4 / 3), rel=1e-3)


@pytest.mark.parametrize(
    ("limit", "expected", "note"),
    [
        ('<limit lower="-1" upper="1" velocity="2"/>', (-1, 1, math.inf, 2), "no effort limit"),
        ('<limit lower="-1" upper="1" effort="3" velocity="-1"/>', (-1, 1, 3, math.inf), "no velocity limit"),
        ('<limit effort="3" velocity="2"/>', (-math.inf, math.inf, 3, 2), "no stops"),
        ('<limit lower="0" upper="0" effort="0" velocity="0"/>', (-math.inf, *[math.inf] * 3), "no stops"),
        ("", (-math.inf, *[math.inf] * 3), "no stops"),
    ],
)
def test_a_limit_that_nobody_entered_is_no_limit(load, limit, expected, note):
    skeleton = load(link("hull") + limb("arm", limit)).skeleton
    assert skeleton.joints[0].tolist()[:4] == expected
    assert note in skeleton.notes[0]


def test_a_joint_from_zero_to_zero_among_others_is_locked(load):
    locked = limb("mount", '<limit lower="0" upper="0" effort="0" velocity="0"/>')
    skeleton = load(link("hull") + limb("arm") + locked).skeleton
    assert skeleton.joints[skeleton.joint_names.index("mount")].tolist()[:2] == (0, 0)


def test_a_mimic_joint_is_fixed_where_its_leader_rests_and_refused_in_a_leg(load):
    leader = limb("jaw", LIMIT.replace('lower="-1"', 'lower="0.2"'))
    xml = (
        link("hull") + leader + limb("tip", LIMIT + '<mimic joint="jaw" multiplier="2" offset="0.1"/>', "jaw")
    )
    skeleton = load(xml).skeleton
    assert skeleton.joint_names == ("jaw",)
    assert skeleton.links["tip"].rotation[:2, 0] == pytest.approx([math.cos(0.5), math.sin(0.5)])
    assert "joint 'tip': <mimic>" in skeleton.notes[0]
    with pytest.raises(InputError, match="joint 'tip': <mimic> is not supported in a leg"):
        load(xml, "feet=[tip]")


@pytest.mark.parametrize(
    "closure",
    [
        '<gazebo><joint name="pin" type="revolute"><parent>rod</parent><child>shank</child></joint></gazebo>',
        '<loop_joint name="pin" type="continuous"><link1 link="rod"/><link2 link="shank"/></loop_joint>',
        '<mujoco><equality><connect name="pin" body1="rod" body2="shank"/></equality></mujoco>',
    ],
)
def test_a_closed_linkage_is_refused_in_a_leg_and_nowhere_else(load, closure):
    xml = link("hull") + limb("thigh") + limb("rod", parent="thigh") + limb("shank", parent="thigh")
    assert len(load(xml + limb("arm") + closure, "feet=[arm]").legs) == 1
    with pytest.raises(InputError, match="'pin' joins 'rod' to 'shank' in a closed linkage"):
        load(xml + closure, "feet=[shank]")


def test_axes_turn_the_robot_under_a_new_root(load):
    robot = load(link("hull") + limb("arm"), "axes={forward: z, up: y}", "links.hull.ballast.mass=1")
    frame = body_frames(robot.skeleton.bodies, robot.stand)[1]
    assert (*frame["position"], *frame["spin"]) == pytest.approx((0, 1, 0, 1, 0, 0), abs=1e-7)


@pytest.mark.parametrize(
    "name",
    [
        "package://blk.obj",
        "package://meshes/blk.obj",
        "C:\\Users\\me\\meshes\\blk.OBJ",
        "package://far/blk.obj",
    ],
)
def test_a_mesh_is_found_from_the_paths_that_exporters_write(tmp_path, name):
    mine, far = tmp_path / "mine", tmp_path / "group" / "unpacked"
    folder = far if "far" in name else mine / "meshes" if "meshes" in name else mine
    for package, label in ((mine, "mine"), (far, "far")):
        (package / "meshes").mkdir(parents=True)
        (package / "package.xml").write_text(f"<package><name>{label}</name></package>")
    shutil.copy(CASES / "blk.obj", folder)
    (mine / "r.urdf").write_text(
        (CASES / "bare_package_path.urdf").read_text().replace("package://blk.obj", name)
    )
    assert load_robot(mine / "r.urdf").volume == pytest.approx(0.002)


def test_sdf_is_refused_with_the_way_to_convert_it(bathypod):
    outcome = bathypod("drop", CASES / "model.sdf")
    assert outcome.code == 2
    assert "SDF is not read. Convert it" in outcome.err
