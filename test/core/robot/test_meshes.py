import math

import numpy as np
import pytest
import trimesh
from trimesh.creation import box, cylinder, icosphere

from bathypod.base.errors import InputError
from bathypod.experiments.drop import drop
from bathypod.robot.description import load_robot
from bathypod.robot.hulls import buoyancy_centres
from bathypod.water.shapes import BOX, CYLINDER, SPHERE

SIZE = np.array([0.1, 0.2, 0.3])


@pytest.fixture
def meshed(assembly, tmp_path):
    def load(mesh, *others, name="part.stl", scale="1 1 1", **options):
        mesh.export(tmp_path / name)
        return assembly((f'mesh filename="{name}" scale="{scale}"',), *others, **options)

    return load


def brick(at=(0, 0, 0), size=SIZE):
    return box(size).apply_translation(at)


def with_faces(change):
    return trimesh.Trimesh(brick().vertices, change(np.array(brick().faces)), process=False)


@pytest.mark.parametrize("suffix", ["stl", "STL", "obj", "dae", "ply", "off", "glb"])
def test_a_mesh_of_a_box_is_that_box(meshed, assembly, suffix):
    robot = meshed(brick((50, 0, 0), 1000 * SIZE), name=f"part.{suffix}", scale="-0.001 0.001 0.001")
    plain = assembly(('box size="0.1 0.2 0.3"', "-0.05 0 0"))
    for key in ("position", "displacement", "drag", "added_mass", "added_inertia"):
        assert robot.hulls[key] == pytest.approx(plain.hulls[key], abs=1e-7)


@pytest.mark.parametrize(
    ("mesh", "volume"),
    [
        (with_faces(lambda faces: faces[:, ::-1]), 0.006),
        (with_faces(lambda faces: np.r_[faces[:5, ::-1], faces[5:]]), 0.006),
        (with_faces(lambda faces: np.r_[faces, faces[:3]]), 0.006),
        (with_faces(lambda faces: np.r_[faces, faces[:, ::-1]]), 0.006),
        (with_faces(lambda faces: faces[brick().face_normals[:, 2] < 0.5]), 0.006),
        (brick() + trimesh.Trimesh(0.9 * brick().vertices, brick().faces[:, ::-1]), 0.006),
        (brick() + brick((0.1, 0, 0)), 0.012),
        (brick() + brick((0.03, 0, 0)), 0.0078),
        (trimesh.creation.annulus(0.05, 0.1, 0.2, sections=256), math.pi * 0.0075 * 0.2),
    ],
    ids=[
        "inside out",
        "mixed",
        "repeats",
        "two-sided",
        "open",
        "sealed shell",
        "touching",
        "overlap",
        "tube",
    ],
)
def test_imperfect_and_hollow_meshes_displace_what_they_enclose(meshed, mesh, volume):
    assert meshed(mesh).volume == pytest.approx(volume, rel=1e-3)


def test_a_cone_is_buoyed_at_a_quarter_of_its_height_and_rests_on_its_base(meshed):
    robot = meshed(trimesh.creation.cone(0.05, 0.08), overrides=["seabed.k_pz=1e6"])
    assert buoyancy_centres(robot.hulls)[0] == pytest.approx((0, 0, 0.02), abs=1e-6)
    result = drop(robot, 0.02, (0.1, 0, 0), 2)
    assert (result.position[2], *result.rpy[:2]) == pytest.approx((0, 0, 0), abs=1e-3)


def test_meshes_and_primitives_hide_each_other(meshed):
    ball = 4 / 3 * math.pi * 0.04**3
    assert meshed(brick(), ('sphere radius="0.04"', "0 0 0.15")).volume == pytest.approx(
        0.006 + ball / 2, 1e-4
    )
    assert meshed(brick(), ('box size="1 1 1"', "0 0 0.5")).volume == pytest.approx(1.003, abs=1e-5)


@pytest.mark.parametrize(
    ("mesh", "kind", "half"),
    [
        (brick(), BOX, SIZE / 2),
        (cylinder(0.02, 0.3, sections=64), CYLINDER, (0.02, 0.02, 0.15)),
        (icosphere(3, 0.05), SPHERE, [0.05] * 3),
    ],
)
def test_the_flow_goes_around_the_likest_primitive_however_the_mesh_is_turned(meshed, mesh, kind, half):
    hull = meshed(mesh.apply_transform(trimesh.transformations.euler_matrix(0.4, 0.7, 1.0))).hulls[0]
    assert (hull["kind"], *sorted(hull["half"])) == pytest.approx((kind, *half), rel=0.01)


def test_a_collada_file_gives_its_own_unit(meshed, tmp_path):
    meshed(brick(), name="part.dae")
    text = (tmp_path / "part.dae").read_text()
    (tmp_path / "part.dae").write_text(text.replace("<up_axis", '<unit name="dm" meter="0.1"/><up_axis'))
    assert load_robot(tmp_path / "robot.urdf").volume == pytest.approx(6e-6)


@pytest.mark.parametrize(
    ("mesh", "scale", "message"),
    [
        (brick(size=1000 * SIZE), "1 1 1", "300 m long.* millimetres"),
        (brick(), "0.001 0.001 0.001", "remove its scale"),
        (with_faces(lambda faces: faces[:1]), "1 1 1", "encloses no volume"),
        (trimesh.Trimesh(), "1 1 1", "no triangles"),
    ],
)
def test_a_mesh_that_cannot_be_right_is_an_error_that_names_the_link(meshed, mesh, scale, message):
    with pytest.raises(InputError, match=f"link 'a': .*{message}"):
        meshed(mesh, scale=scale)


def test_packages_are_found_around_the_urdf_and_on_the_package_path(assembly, tmp_path, monkeypatch):
    package = tmp_path / "workspace" / "parts"
    (package / "urdf").mkdir(parents=True)
    brick().export(package / "brick.stl")
    (package / "empty.xacro").write_text("<robot/>")
    link = ('mesh filename="package://parts/brick.stl"',)
    assert assembly(link, folder=package / "urdf").volume == pytest.approx(0.006)
    with pytest.raises(InputError, match=r"link 'a': the mesh .* is missing.*ROS_PACKAGE_PATH"):
        assembly(link)
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(package.parent))
    include = (
        '<xacro:include xmlns:xacro="http://www.ros.org/wiki/xacro" filename="$(find parts)/empty.xacro"/>'
    )
    (tmp_path / "robot.xacro").write_text(
        (tmp_path / "robot.urdf").read_text().replace("<link", include + "<link")
    )
    assert load_robot(tmp_path / "robot.xacro").volume == pytest.approx(0.006)


def test_assimps_unescaped_name_is_read_and_any_other_fault_is_named(assembly, tmp_path):
    whole = brick().export(file_type="dae")

    def load(content):
        (tmp_path / f"{len(content)}.dae").write_bytes(content)
        return assembly((f'mesh filename="{len(content)}.dae"',))

    assert b"<node " in whole
    assert load(whole.replace(b"<node ", b'<node sid="<STL_BINARY>" ')).volume == pytest.approx(0.006)
    with pytest.raises(InputError, match=r"its XML is broken: .*line \d+"):
        load(whole[:-40])
    with pytest.raises(InputError, match="Git LFS pointer"):
        load(b"version https://git-lfs.github.com/spec/v1\n")
