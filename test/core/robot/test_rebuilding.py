import numpy as np
import pytest
import trimesh

from bathypod.robot.description import build_robot, load_robot
from bathypod.settings.model import load_settings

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
    ],
)
def test_a_robot_that_is_built_again_is_the_one_that_its_file_would_give(changes):
    settings = load_settings("muscle")
    build_robot(settings)
    again, fresh = build_robot(settings.overridden(changes=changes)), load_robot("muscle", changes)
    assert again.settings.model_dump() == fresh.settings.model_dump()
    assert np.array_equal(again.hulls, fresh.hulls)
    assert np.array_equal(again.skeleton.bodies, fresh.skeleton.bodies)
    assert np.array_equal(again.muscles.records, fresh.muscles.records)
    assert all(
        np.array_equal(again.chains[name].weights, each.weights) for name, each in fresh.chains.items()
    )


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
