"""Mounts are checked as the solids that are saved: for room with Coal, and for strength by plain statics."""

import math
import re
from itertools import combinations, pairwise

import cascadio
import coal
import ezdxf
import numpy as np
import pytest
import trimesh
import yaml

from bathypod.base.records import from_values
from bathypod.design.equipment import equipment
from bathypod.design.holes import link_shapes
from bathypod.design.loads import find_bearings
from bathypod.design.mounts import find_holes, mount_notes
from bathypod.design.page.bill import bill_of_materials
from bathypod.design.parts import muscle_parts, valve_parts
from bathypod.design.plate_sheets import cutting_sheet
from bathypod.design.plates import Duty, Fold, fit_folds
from bathypod.design.solids import hole_solids, plate_solid
from bathypod.design.surfaces import true_surfaces
from bathypod.robot.description import load_robot
from bathypod.robot.kinematics import body_frames
from bathypod.robot.routing import path_points
from bathypod.views.cad.step import Component, part_step

INERTIAL = '<inertial><mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>'
URDF = f"""<robot name="rig">
<link name="bar">{INERTIAL}<collision><origin xyz="-0.11 0 0"/><geometry><box size="0.2 0.02 0.014"/></geometry></collision></link>
<link name="rod">{INERTIAL}
  <collision><origin xyz="0.08 0 0" rpy="0 1.5707963 0"/><geometry><cylinder radius="0.007" length="0.14"/></geometry></collision></link>
<joint name="elbow" type="revolute"><parent link="bar"/><child link="rod"/><axis xyz="0 1 0"/>
  <limit lower="-0.3" upper="0.3" effort="1" velocity="1"/></joint>
</robot>"""  # noqa: E501
PATHS = {
    "left": [("bar", (-230, 25, 25)), ("rod", (40, 22, 28))],
    "right": [("bar", (-230, -25, 25)), ("rod", (90, -22, 28))],
    "under": [("bar", (-150, 4, -45)), ("rod", (170, 0, -25))],
}
"""Each anchor is beyond the end or the edge of a slender link, or needs a stud as thick as half of it."""


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rig")
    (folder / "rig.urdf").write_text(URDF)
    thin = {"law": "schulte", "diameter": "6 mm", "braid_angle": "25 deg", "max_pressure": "4 bar"}
    muscles = [
        {
            "name": name,
            "type": "thin",
            "precontraction": 0.1,
            "path": [{"link": on, "at": [each / 1e3 for each in at]} for on, at in path],
        }
        for name, path in PATHS.items()
    ]
    file = {"format": 2, "urdf": "rig.urdf", "fixed_base": True, "muscles": muscles}
    (folder / "rig.yaml").write_text(yaml.safe_dump(file | {"muscle_types": {"thin": thin}}))
    robot = load_robot(folder / "rig.yaml")
    return robot, find_holes(robot, muscle_parts(robot))


def hull(points):
    """Return the convex hull of points that are in mm."""
    corners = coal.StdVec_Vec3s()
    corners.extend(list(points / 1e3))
    return coal.Convex.convexHull(corners, False, "Qt")


def primitive(shape):
    radius, _, half = shape.half
    return (coal.Box(2 * shape.half), coal.Cylinder(radius, 2 * half), coal.Sphere(radius))[shape.kind]


def apart(*placed):
    poses = [(shape, coal.Transform3s(turn, at)) for shape, turn, at in placed]
    return coal.distance(*poses[0], *poses[1], coal.DistanceRequest(), coal.DistanceResult())


def test_anchors_that_no_stud_can_hold_get_plates_whose_screws_have_a_wall_of_link_round_them(rig):
    robot, holes = rig
    assert not [*mount_notes(robot, holes)]
    assert [len(hole.seats) for hole in holes] == [1, 0] * 6
    for hole in holes:
        (shape,), size = link_shapes(robot.skeleton, hole.link), hole.stud.diameter
        deep = coal.Sphere(1e-6), np.eye(3), hole.mouth - size * hole.outward
        assert -apart((primitive(shape), shape.rotation, shape.position), deep) > 0.99 * size
    bores = [
        (
            hole.link,
            hull(
                1e3 * hole.along(np.array([0, hole.depth])).repeat(8, axis=0)
                + 300 * hole.stud.diameter * np.tile(trimesh.creation.box((2, 2, 2)).vertices, (2, 1))
            ),
        )
        for hole in holes
    ]
    at_rest = np.eye(3), np.zeros(3)
    assert all(
        apart((a, *at_rest), (b, *at_rest)) > 0
        for (on, a), (other, b) in combinations(bores, 2)
        if on == other
    )


def test_plates_clear_the_other_link_each_other_and_the_muscles_over_the_range(rig):
    robot, holes = rig
    plates = [
        (h, hull(facet.reshape(-1, 3))) for h in holes if h.seats for facet in plate_solid("", h.plate).facets
    ]
    for angle in np.linspace(-0.3, 0.3, 7):
        frames = body_frames(robot.skeleton.bodies, [angle])
        poses = {
            link: (frame["rotation"], frame["position"])
            for link, frame in zip(("bar", "rod"), frames, strict=True)
        }
        things = [(hole.tag, (facet, *poses[hole.link])) for hole, facet in plates]
        things += [
            (s.link, (primitive(s), s.rotation, s.position))
            for s in robot.skeleton.placed_shapes(np.array([angle]))
        ]
        for part, record in zip(muscle_parts(robot), robot.muscles.records, strict=True):
            start, end = path_points(record, robot.muscles.routes, frames)
            turn = trimesh.geometry.align_vectors((0, 0, 1), end - start)[:3, :3]
            things += [
                (
                    part.name,
                    (coal.Capsule(part.swollen_diameter / 2, math.dist(start, end)), turn, (start + end) / 2),
                )
            ]
        for hole, facet in plates:
            own = hole.tag, hole.link, hole.seats[0].muscle
            assert min(apart((facet, *poses[hole.link]), it) for name, it in things if name not in own) > 4e-4


def test_a_plate_is_a_closed_solid_with_its_tip_on_the_anchor_and_is_its_blank_bent(rig, tmp_path):
    robot, holes = rig
    hole = max((hole for hole in holes if hole.seats), key=lambda hole: abs(hole.plate["bend"]))
    _, plate = hole_solids(hole)
    (tmp_path / "a.step").write_text(part_step(Component("plate", [plate])))
    cascadio.step_to_glb(str(tmp_path / "a.step"), str(tmp_path / "a.glb"), tol_linear=0.002, tol_angular=0.1)
    (solid,) = trimesh.load_scene(tmp_path / "a.glb").dump()
    solid.apply_scale(1e3).merge_vertices(merge_norm=True, merge_tex=True, digits_vertex=4)
    assert (solid.is_volume, solid.euler_number) == (True, 2 - 2 * 3)  # It has three holes.
    anchor = np.array(dict(PATHS[hole.seats[0].muscle])[hole.link])
    cutting_sheet(hole.plate).save_dxf(tmp_path / "a.dxf")
    drawing = ezdxf.readfile(tmp_path / "a.dxf").modelspace()
    (edge,), radii = (
        drawing.query("LWPOLYLINE"),
        np.array([each.dxf.radius for each in drawing.query("CIRCLE")]),
    )
    thickness, corners = 1e3 * hole.plate["thickness"], edge.get_points("xy")
    rim = np.linalg.norm(solid.vertices - anchor, axis=1) < math.hypot(radii[2], thickness / 2) + 0.01
    assert solid.vertices[rim].mean(axis=0) == pytest.approx(anchor, abs=0.1)
    area = (
        sum(a[0] * b[1] - a[1] * b[0] for a, b in pairwise([*corners, corners[0]])) / 2
        - math.pi * radii @ radii
    )
    assert edge.closed
    assert solid.volume == pytest.approx(area * thickness, rel=0.005)

    masses = [item.mass for item in equipment(robot, 1.0) if item.group == "brackets"]
    assert min(abs(mass / (8e-6 * solid.volume) - 1) for mass in masses) < 0.005
    bill = bill_of_materials(robot, muscle_parts(robot), valve_parts(robot), holes)
    counts = [
        sum(line.quantity for line in bill if line.item == item) for item in ("Plate", "Screw", "Shackle")
    ]
    assert counts == [6, 12, 6]


def upright(robot, force, height, spacing):
    """Size a plate that is bent square, and whose tip is at this height straight over the end of its bend."""
    axes = dict(zip(("along", "across", "normal"), np.eye(3), strict=True))
    folds = from_values(Fold, **axes, tip=(at := np.array([0, 0.008, height])), spacing=spacing)
    duty = Duty(0, at, np.zeros(3), 0.0, 0.003, np.array([force], float), math.inf)
    fit_folds(folds, duty, true_surfaces(robot.skeleton), False)
    return round(1e3 * folds["thickness"][0]), round(1e3 * folds["screw"][0])


def test_a_plate_thickens_when_its_section_through_the_screws_reaches_two_thirds_of_its_proof_stress(rig):
    """It is 2 mm thick, and 21 mm wide less two holes of 3.3 mm. The pull is 19 mm over its middle."""
    area = 14.4e-3 * 2e-3
    most = 300e6 / (1 / area + 0.019 / (area * 2e-3 / 6))
    assert upright(rig[0], (0, 0.99 * most, 0), 0.02, 0.012) == (2, 3)
    assert upright(rig[0], (0, 1.01 * most, 0), 0.02, 0.012) != (2, 3)


def test_a_plate_that_is_pulled_along_its_bend_is_held_by_the_couple_of_its_screws(rig):
    """No screw may pass two thirds of its proof stress, and the size below would. The areas are those of the roots."""
    areas = {3: 4.47, 4: 7.75, 5: 12.7, 6: 17.9, 8: 32.8}
    _, screw = upright(rig[0], (1500, 0, 0), 0.04, 0.03)
    force = math.hypot(1500 * 40 / 30, math.sqrt(3) * (1500 / 2 + 1500 * 8 / 30))
    assert screw == min(size for size, area in areas.items() if force / area < 300)


def test_what_cannot_be_screwed_on_or_made_at_all_is_in_the_notes(rig):
    """No screws that fit in the rod bear the first muscle's pull. No stud bears the second's."""
    source = rig[0].settings.source
    (first, *_), strong = (
        yaml.safe_load(source.read_text())["muscles"],
        {"muscle_types.thin.diameter": "90 mm"},
    )
    first["path"][1]["at"] = [0.2, 0.0, 0.05]
    for overrides, words in (
        ({"muscle_types.thin.diameter": "30 mm"}, "posts to weld on"),
        (strong, "too much load"),
    ):
        robot = load_robot(source, {"muscles": [first]} | overrides)
        assert words in " ".join(mount_notes(robot, find_holes(robot, muscle_parts(robot))))


def test_an_axle_that_could_not_be_its_joints_only_pin_is_named_with_the_diameter_that_could(rig):
    """A thin muscle runs through an eyelet on the axle, and a strong one beside the joint tilts that."""
    source = rig[0].settings.source
    file = yaml.safe_load(source.read_text())
    strong, thin, _ = file["muscles"]
    thin["path"].insert(1, {"link": "bar", "at": [0.0, -0.02, 0.0]})
    types = {"muscle_types.strong": file["muscle_types"]["thin"] | {"diameter": "20 mm"}}
    robot = load_robot(source, {"muscles": [strong | {"type": "strong"}, thin]} | types)
    holes = find_holes(robot, muscle_parts(robot))
    (drawn,) = (hole.stud.diameter for hole in holes if hole.axle)
    needed = 1e-3 * float(re.search(r"elbow Ø(\d+)", " ".join(mount_notes(robot, holes)))[1])
    least = (32 * find_bearings(robot)[0].moment / (math.pi * 300e6)) ** (1 / 3)
    assert drawn < least < needed < 1.6 * least
