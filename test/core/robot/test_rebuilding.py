import os
from dataclasses import replace

import numpy as np
import pytest
import trimesh

from bathypod.base.errors import InputError
from bathypod.robot.description import _assemble, build_robot, load_robot
from bathypod.settings.model import load_settings
from bathypod.water.hull import scaled_hulls

INERTIAL = (
    '<inertial><mass value="{}"/><inertia ixx=".1" iyy=".1" izz=".1" ixy="0" ixz="0" iyz="0"/></inertial>'
)
MESH = '<collision><geometry><mesh filename="box.stl"/></geometry></collision>'


@pytest.mark.parametrize(
    "changes",
    [
        {"water.drag_scale": 2.0, "water.added_mass_scale": 0.5, "water.depth": 3.0, "seabed.slope": 0.1},
        {"water.density": 1000.0},
        {"gravity": 3.7},
        {"stand.lf_hip": 0.5},
        {"muscle_types.leg.fitting_mass": 0.1},
        {"links.base_link.dry_mass": 30.0},
        {"links.base_link.drag": ["9 N*s^2/m^2"] * 3},
    ],
)
def test_a_robot_that_is_built_again_is_the_one_that_its_file_would_give(changes):
    settings = load_settings("muscle")
    build_robot(settings)
    again = build_robot(changed := settings.overridden(changes=changes))
    fresh = _assemble.__wrapped__(changed)
    assert again.settings is changed
    assert np.array_equal(again.hulls, scaled_hulls(fresh.hulls, changed.water))
    assert np.array_equal(again.skeleton.bodies, fresh.skeleton.bodies)
    assert np.array_equal(again.muscles.records, fresh.muscles.records)
    assert all(
        np.array_equal(again.chains[name].weights, each.weights) for name, each in fresh.chains.items()
    )


def arrays_in(thing):
    if isinstance(thing, np.ndarray):
        return [thing]
    parts = vars(thing) if hasattr(thing, "__dict__") else thing
    parts = parts.values() if isinstance(parts, dict) else parts if isinstance(parts, list | tuple) else ()
    return [array for part in parts for array in arrays_in(part)]


def test_robots_share_no_array_that_can_be_written():
    one, other = robots = load_robot("muscle"), load_robot("muscle")
    assert one.valves is one.valves is not other.valves
    pairs = [pair for pair in zip(*map(arrays_in, robots), strict=True) if pair[0].flags.writeable]
    assert len(pairs) > 100
    assert not any(np.shares_memory(*pair) for pair in pairs)
    one.settings.document["stand"].clear()
    assert np.array_equal(load_robot("muscle").stand, other.stand)


def test_a_robot_with_other_settings_has_other_valves():
    robot = load_robot("muscle")
    slow = robot.settings.overridden({"valves.vent_lag": 1})
    assert robot.valves.slowest_vent[0] < 2 < replace(robot, settings=slow).valves.slowest_vent[0]


def test_a_long_file_that_is_replaced_with_its_size_and_date_kept_is_read_again(tmp_path):
    for mass in (1, 2):
        link = f'<link name="a">{INERTIAL.format(mass)}</link>'
        (tmp_path / "new").write_text(f'<robot name="a">{" " * 70_000}{link}</robot>')
        os.utime(tmp_path / "new", (0, 0))
        assert load_robot((tmp_path / "new").replace(tmp_path / "a.urdf")).mass == mass


def test_a_package_or_a_nearer_mesh_that_comes_later_is_found(tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(tmp_path / "workspace"))
    mesh = MESH.replace("box.stl", "package://parts/box.stl")
    (file := tmp_path / "a.urdf").write_text(f'<robot name="a"><link name="a">{mesh}</link></robot>')
    (package := tmp_path / "workspace/src/parts-main").mkdir(parents=True)
    (nearer := tmp_path / "parts").mkdir()
    with pytest.raises(InputError, match="is missing"):
        load_robot(file)
    (package / "package.xml").write_text("<name>parts</name>")
    for folder, side in ((package, 0.1), (nearer, 0.2)):
        trimesh.creation.box([side] * 3).export(folder / "box.stl")
        assert load_robot(file).volume == pytest.approx(side**3)


def test_a_urdf_or_a_mesh_that_is_saved_again_is_read_again(tmp_path):
    file = tmp_path / "box.urdf"
    for mass, side in ((1, 0.1), (2, 0.1), (2, 0.2)):
        if side == 0.1:
            file.write_text(f'<robot name="box"><link name="a">{INERTIAL.format(mass)}{MESH}</link></robot>')
        trimesh.creation.box([side] * 3).export(tmp_path / "box.stl")
        robot = build_robot(load_settings(file))
        assert (robot.mass, robot.volume) == pytest.approx((mass, side**3))


def test_a_xacro_file_follows_the_environment_variables_that_it_reads(tmp_path, monkeypatch):
    link = f'<link name="a">{INERTIAL.format("$(optenv HULL_MASS 1)")}</link>'
    (tmp_path / "a.xacro").write_text(f'<robot name="a">{link}</robot>')
    assert load_robot(tmp_path / "a.xacro").mass == 1
    monkeypatch.setenv("HULL_MASS", "4")
    assert load_robot(tmp_path / "a.xacro").mass == 4
