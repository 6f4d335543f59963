"""Solids are read back with Open CASCADE, and DXF files as the pairs of codes and values that they are."""

import csv
import math
import re
from dataclasses import replace
from itertools import combinations

import cascadio
import numpy as np
import pytest
import trimesh
import yaml
from matplotlib.backends.backend_agg import FigureCanvasAgg
from scipy.spatial.transform import Rotation

from bathypod.base.outputs import results_folder
from bathypod.design.drawings import save_drawings
from bathypod.design.hole_sheets import _NOTES as HOLE_NOTES
from bathypod.design.hole_sheets import draw_frame, hole_sheets
from bathypod.design.holes import link_shapes, stud_holes
from bathypod.design.mounts import find_holes
from bathypod.design.parts import muscle_parts
from bathypod.design.pictures import limb_pictures
from bathypod.design.plate_sheets import _NOTES as PLATE_NOTES
from bathypod.design.plate_sheets import plate_sheets
from bathypod.robot.description import load_robot
from bathypod.views.cad.outlines import Surface
from bathypod.views.cad.sheet import Sheet
from bathypod.views.cad.step import Component, Turned, part_step
from bathypod.water.shapes import BOX, Solid

HULL, ARM = "../Up 'n' $x^$ %%d", "___up__n___x_____D"
"""These make one file name, but for its case."""
TURN, MOUNT, STAND = Rotation.from_euler("xyz", [0.3, 0, 0.5]), np.array([70.0, 0, 10]), 0.2
INERTIAL = '<inertial><mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>'
URDF = f"""<robot name="rig 腿"><link name="base"/>
<link name="{HULL}">{INERTIAL}<collision><geometry><mesh filename="hull.stl"/></geometry></collision></link>
<link name="{ARM}">{INERTIAL}
  <collision><origin xyz="0.06 0 0"/><geometry><box size="0.1 0.03 0.006"/></geometry></collision></link>
<joint name="fixed" type="fixed"><parent link="base"/><child link="{HULL}"/><origin xyz="0 0 0.01"/></joint>
<joint name="elbow" type="revolute"><parent link="{HULL}"/><child link="{ARM}"/><axis xyz="0 1 0"/>
  <origin xyz="0.07 0 0" rpy="0.3 0 0.5"/><limit lower="-0.3" upper="0.3" effort="1" velocity="1"/></joint>
</robot>"""


def arm_in_root(point):
    return MOUNT + (TURN * Rotation.from_rotvec([0, STAND, 0])).apply(point)


def muscle(name, *path):
    points = [{"link": link, "at": [f"{each} mm" for each in at]} for link, at in path]
    return {"name": name, "type": "thin", "precontraction": 0.1, "path": points}


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    """The hull is a mesh of 120 by 60 by 40 mm, and the first anchor is given in another link's frame."""
    folder = tmp_path_factory.mktemp("rig")
    trimesh.creation.box((0.12, 0.06, 0.04)).export(folder / "hull.stl")
    (folder / "rig.urdf").write_text(URDF, "utf-8")
    thin = {"law": "schulte", "diameter": "4 mm", "braid_angle": "25 deg", "max_pressure": "3 bar"}
    muscles = [
        muscle("=top 腿", ("base", (-40, 10, 42)), (ARM, (50, 0, 15))),
        muscle("twin", (HULL, (-20, -10, 32)), (ARM, (50, 0, 15))),
        muscle("under", (HULL, (-40, 0, -30)), (HULL, (50, 0, -30)), (ARM, (80, 14.5, -8))),
    ]
    file = {
        "format": 2,
        "urdf": "rig.urdf",
        "fixed_base": True,
        "stand": {"elbow": STAND},
        "muscles": muscles,
    }
    (folder / "rig.yaml").write_text(
        yaml.safe_dump(file | {"muscle_types": {"thin": thin | {"fitting_length": "9 mm"}}})
    )
    robot = load_robot(folder / "rig.yaml")
    parts = muscle_parts(robot)
    with results_folder(folder / "parts", False, "design") as draft:
        save_drawings(robot, parts, draft, "png")
    return robot, parts, folder / "parts"


def solids_in(path, tmp_path):
    """Each is in mm. The file's own unit turns into metres as it is read."""
    cascadio.step_to_glb(str(path), str(tmp_path / "read.glb"), tol_linear=0.002, tol_angular=0.1)
    whole = trimesh.load_scene(tmp_path / "read.glb").dump()
    for mesh in whole:
        mesh.apply_scale(1e3).merge_vertices(merge_norm=True, merge_tex=True, digits_vertex=4)
    return [solid for mesh in whole for solid in mesh.split()]


def entities(path):
    lines = path.read_text("utf-8").splitlines()
    found = []
    for code, value in zip(map(int, lines[::2]), lines[1::2], strict=True):
        found += [{}] if code == 0 else []
        found[-1][code] = value
    return found


def test_a_turned_solid_has_the_volume_and_the_centre_that_pappus_gives(tmp_path):
    axis, origin = np.array([2.0, -1, 2]) / 3, np.array([5.0, 6, 7])
    groove = [(2, -3), (10, -3), (7, 0), (10, 3), (2, 3)]
    (tmp_path / "a.step").write_text(
        part_step(Component("it's \\ 腿", [Turned("😀", "red", origin, axis, groove)]))
    )
    (solid,) = solids_in(tmp_path / "a.step", tmp_path)
    assert solid.is_volume
    assert solid.volume == pytest.approx(math.tau * (8 * 6 * 6 - 9 * 9), rel=2e-3)
    assert solid.center_mass == pytest.approx(origin, abs=0.01)
    assert solid.metadata["name"] == "it's \\ 腿"


def test_solids_are_where_the_urdf_puts_them_standing_and_in_the_frame_of_their_link(rig, tmp_path):
    *_, folder = rig
    standing = np.array([each.center_mass for each in solids_in(folder / "assembly.step", tmp_path)])
    start, end = np.array([-40, 10, 42]), arm_in_root([50, 0, 15])
    way = (end - start) / math.dist(start, end)
    for centre in (start, start + 4.5 * way, (start + end) / 2, end - 4.5 * way, end, (50, 0, -20)):
        assert np.linalg.norm(standing - centre, axis=1).min() < 0.02
    own = np.array([each.center_mass for each in solids_in(folder / f"solids-{ARM}-2.step", tmp_path)])
    assert (
        len(own) == 5
    )  # Two muscles share a stud and its anchor, and the third has a plate with two screws.
    assert np.linalg.norm(own - (50, 0, 15), axis=1).min() < 0.02
    assert trimesh.load_mesh(folder / "links.stl").bounds[0] == pytest.approx(
        [-60, -30, arm_in_root([110, -15, -3])[2]]
    )


def test_the_table_gives_each_hole_in_the_link_that_is_drilled_and_what_it_holds(rig):
    _, parts, folder = rig
    with (folder / "holes.csv").open(encoding="utf-8") as file:
        first, *_, shared, edge, second = rows = list(csv.DictReader(file))
    assert [row["link"] for row in rows] == [HULL] * 4 + [ARM] * 3
    keys = "x (mm)", "y (mm)", "z (mm)", "drill x", "drill y", "drill z", "stand-off (mm)"
    assert ([float(first[key]) for key in keys], first["remarks"]) == ([-40, 10, 20, 0, 0, -1, 12], "")
    line = arm_in_root([50, 0, 15]) - (-40, 10, 42)
    assert [float(first[f"load {axis}"]) for axis in "xyz"] @ line / np.linalg.norm(line) > 0.98
    assert float(shared["load (N)"]) == math.ceil(parts[0].anchors[1].load + parts[1].anchors[1].load)
    assert (shared["depth (mm)"], shared["through"]) == ("6.0", "True")
    assert re.fullmatch(r"stud M\d x \d+: anchor of =top 腿; anchor of twin", shared["holds"])
    assert (edge["holds"], edge["remarks"]) == (
        "plate P1, screw M3 x 6: anchor of under at (80.0 14.5 -8.0)",
        "",
    )
    assert (second["holds"], second["load (N)"]) == ("plate P1, screw M3 x 6: the second", "")


def test_a_dxf_is_at_full_size_in_millimetres_and_its_dimensions_measure_the_holes(rig):
    *_, folder = rig
    found = entities(folder / "holes-___Up__n___x_____d.dxf")
    assert "$INSUNITS\n 70\n4\n" in (folder / "holes-___Up__n___x_____d.dxf").read_text("utf-8")
    figures = [each for each in found if each[0] == "TEXT" and each[8] == "DIMENSIONS"][:7]
    assert [each[1] for each in figures] == ["(-60.0)", "-40.0", "-20.0", "0.0", "50.0", "(60.0)", "(70.0)"]
    places = np.array([each[11] for each in figures], float)
    assert places - places[3] == pytest.approx([-60, -40, -20, 0, 50, 60, 70], abs=1e-4)
    first, second = (
        np.array([each[10], each[20]], float) for each in found if each[0] == "CIRCLE" and each[8] == "HOLES"
    )
    assert second - first == pytest.approx([20, -20])
    assert "../Up 'n' $x^ $ %%%%%%d" in {each[1] for each in found if each[0] == "TEXT"}


def test_names_make_files_of_their_own_inside_the_folder(rig):
    *_, folder = rig
    names = [path.name.casefold() for path in folder.iterdir()]
    assert len(set(names)) == len(names) == 11
    assert sorted(path.name for path in folder.parent.iterdir()) == [
        "hull.stl",
        "parts",
        "rig.urdf",
        "rig.yaml",
    ]
    assert (folder / "holes.pdf").read_bytes().count(b"/Type /Page ") == 3


def assert_legible(figure):
    renderer = FigureCanvasAgg(figure).get_renderer()
    texts = [text for axes in figure.axes for text in axes.texts]
    boxes = [text.get_window_extent(renderer).shrunk(0.98, 0.75) for text in texts]
    assert not [
        (a[0], b[0]) for a, b in combinations(zip(texts, boxes, strict=True), 2) if a[1].overlaps(b[1])
    ]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def studs(robot):
    """These are quicker to find than plates."""
    return [replace(hole, tag=f"H{n}") for n, hole in enumerate(stud_holes(robot, muscle_parts(robot)))]


def test_crowded_holes_go_on_more_sheets_and_no_text_lies_on_another(rig):
    places = np.random.default_rng(0).uniform((-50, -25, 25), (-20, 25, 40), (18, 3)).round(1)
    muscles = [
        muscle(f"{n}{'w' * 70 * (n == 0)}", (HULL, at), (ARM, (50, 0, 15))) for n, at in enumerate(places)
    ]
    robot = load_robot(rig[0].settings.source, {"muscles": muscles})
    holes = studs(robot)[:-1]
    sheets = hole_sheets(robot, holes, Surface(link_shapes(robot.skeleton, HULL)))
    assert len(sheets) == 2
    assert {hole.tag for hole in holes} <= {text.text for sheet in sheets for text in sheet.texts}
    assert_legible(sheets[0].figure())
    assert_legible(next(plate_sheets(rig[0], find_holes(*rig[:2]))).figure())


def test_one_stud_goes_through_a_link_for_an_anchor_on_each_side():
    """The neck's rods are 8 mm thick, and its muscles are 22 mm from their axes."""
    robot = load_robot("neck")
    holes = studs(robot)
    assert [len(hole.seats) for hole in holes] == [2] * 8
    assert [holes[0].through, *holes[0].heights] == pytest.approx([0.008, 0.018, -0.026])


def test_a_hole_on_an_edge_is_drilled_in_the_link_that_has_the_edge(rig):
    muscles = [muscle("edge", ("base", (-40, 30, 42)), (ARM, (50, 0, 15)))]
    robot = load_robot(rig[0].settings.source, {"muscles": muscles})
    hole = studs(robot)[0]
    assert (hole.link, hole.mouth) == (HULL, pytest.approx([-0.04, 0.03, 0.02]))


def test_a_pulley_with_a_tendon_tied_to_it_is_keyed_and_bears_one_strand(rig):
    tied = muscle("tied", (HULL, (-40, 0, 32)), (ARM, (50, 0, 15)), (ARM, (40, 0, 15)))
    tied["path"][1]["pulley"] = {"diameter": "20 mm", "axis": [0, 0, 1], "wrap": "counterclockwise"}
    robot = load_robot(rig[0].settings.source, {"muscles": [tied | {"tendon": {"length": "70 mm"}}]})
    start, pulley = find_holes(robot, muscle_parts(robot))
    assert pulley.remarks[0] == "key the pulley to the link"
    assert pulley.load == pytest.approx(start.load)
    assert pulley.direction[0] < -0.9


def test_each_leg_gets_a_picture_with_its_own_muscles():
    robot = load_robot("muscle")
    parts = muscle_parts(robot)
    shapes = {link: Surface(link_shapes(robot.skeleton, link)) for link in robot.skeleton.links}
    pictures = dict(limb_pictures(robot, parts, studs(robot), shapes.__getitem__))
    assert len(pictures) == len(robot.legs) + 1  # The last is the neck's.
    for figure, leg in zip(pictures.values(), robot.legs, strict=False):
        named = {text.get_text().split(":")[0] for axes in figure.axes for text in axes.texts}
        own = {
            name
            for name, joints in zip(robot.muscles.names, robot.muscles.crossed, strict=True)
            if joints[0] in leg.joints
        }
        assert named & set(robot.muscles.names) == own
    assert_legible(figure)


def test_an_outline_leaves_out_what_is_hidden():
    """A bar of 40 by 10 mm lies behind a square of 20 mm."""
    boxes = ((0.01, 0.01, 0.001), (0, 0, 0.01)), ((0.02, 0.005, 0.001), (0, 0, 0))
    lines = Surface([Solid("", BOX, np.array(half), np.eye(3), np.array(at)) for half, at in boxes]).outline(
        np.eye(3)
    )
    distinct = np.unique(np.sort(lines, axis=1), axis=0)
    assert np.linalg.norm(np.diff(distinct, axis=1), axis=2).sum() == pytest.approx(80 + 2 * 30, abs=0.5)


def test_no_note_of_a_sheet_is_cut_short():
    for notes in (HOLE_NOTES, PLATE_NOTES):
        draw_frame(sheet := Sheet(1.0), load_robot("neck"), {"plates": ""}, "", notes, "")
        written = " ".join(each.text.strip() for each in sheet.texts)
        assert [note for note in notes if note not in written] == []
