"""Saves the solids and the drawings of a robot's muscles, and plots its joints."""

import re
from collections.abc import Sequence
from functools import cache
from io import BytesIO
from itertools import count, groupby
from pathlib import Path
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
import trimesh
from matplotlib.backends.backend_pdf import PdfPages

from bathypod.base.files import whole_file, write_table, write_text
from bathypod.base.outputs import save_figure
from bathypod.design.hole_sheets import hole_sheets, hole_table
from bathypod.design.holes import Hole, link_poses, link_shapes, patterns
from bathypod.design.mounts import find_holes
from bathypod.design.parts import MusclePart
from bathypod.design.pictures import limb_pictures
from bathypod.design.plate_sheets import cutting_sheet, plate_sheets
from bathypod.design.review import JointReview
from bathypod.design.solids import hole_solids, muscle_solids
from bathypod.robot.description import Robot
from bathypod.views.cad.outlines import Surface
from bathypod.views.cad.step import Component, assembly_step, part_step
from bathypod.views.figure import Figure

_MOST_LETTERS = 50
"""A name is cut to this in a file's name, where a letter may take four of the 255 bytes."""


class Drawings(NamedTuple):
    """What the page to build from shows of the drawings."""

    holes: list[Hole]
    pictures: dict[str, bytes]
    """The picture of each leg or chain as a PNG, by its name."""


def save_drawings(robot: Robot, muscles: Sequence[MusclePart], folder: Path, plot_format: str) -> Drawings:
    """Save the pictures, the drawings of the holes and the solids, in a folder that `results_folder` gave."""
    holes, taken = find_holes(robot, muscles), set[str]()
    surface = cache(lambda link: Surface(link_shapes(robot.skeleton, link)))
    saved, poses, components = Drawings(holes, {}), link_poses(robot), []

    def free_path(kind: str, name: str, suffix: str) -> Path:
        """Names that differ only in their case or their signs get a number, so that none replaces another."""
        stem = f"{kind}-" + re.sub(r"[^-\w]", "_", name)[:_MOST_LETTERS]
        names = (f"{stem}{f'-{number}' if number > 1 else ''}.{suffix}" for number in count(1))
        taken.add((free := next(each for each in names if each.casefold() not in taken)).casefold())
        return folder / free

    for name, figure in limb_pictures(robot, muscles, holes, surface):
        save_figure(figure, path := free_path("layout", name, plot_format), 110)
        if plot_format != "png":
            figure.savefig(png := BytesIO(), format="png", dpi=110)
        saved.pictures[name] = path.read_bytes() if plot_format == "png" else png.getvalue()
    with (
        whole_file(folder / "holes.pdf") as draft,
        mpl.rc_context({"pdf.fonttype": 42}),
        PdfPages(draft) as pdf,
    ):
        for link, group in groupby(holes, lambda hole: hole.link):
            own, (rotation, position) = list(group), poses[link]
            for sheet in hole_sheets(robot, own, surface(link)):
                pdf.savefig(sheet.figure())
                sheet.save_dxf(free_path("holes", link, "dxf"))
            solids = [solid for hole in own for solid in hole_solids(hole)]
            components.append(Component(link, solids, rotation, 1e3 * position))
            write_text(free_path("solids", link, "step"), part_step(components[-1]))
        for sheet in plate_sheets(robot, holes):
            pdf.savefig(sheet.figure())
    for tag, (first, *_) in patterns(holes).items():
        if first.plate is not None:
            cutting_sheet(first.plate).save_dxf(free_path("plate", tag, "dxf"))
    write_table(folder / "holes.csv", *hole_table(holes))
    components += [Component(m.name, muscle_solids(robot, n, m, f"C{n % 10}")) for n, m in enumerate(muscles)]
    write_text(folder / "assembly.step", assembly_step(robot.skeleton.name, components))
    links = np.concatenate(
        [1e3 * at + surface(link).triangles @ turn.T for link, (turn, at) in poses.items()]
    )
    with whole_file(folder / "links.stl") as draft:
        trimesh.Trimesh(**trimesh.triangles.to_kwargs(links), process=False).export(draft)
    return saved


def joints_figure(joints: Sequence[JointReview]) -> Figure:
    """Draw each joint's moment arms, and the torque that it has beside the torque that it needs."""
    figure = Figure(figsize=(11, 0.6 + 2.6 * len(joints)), layout="constrained")
    for (left, right), joint in zip(figure.subplots(len(joints), 2, squeeze=False), joints, strict=True):
        for name, arms in joint.moment_arms.items():
            left.plot(joint.angles, 1e3 * arms, label=f" {name}")
        right.fill_between(joint.angles, *joint.available.T, color="C2", alpha=0.25, label="available")
        right.plot(joint.angles, joint.holding, "C3", label="holds its load")
        if len(joint.walked):
            right.plot(*joint.walked.T, "k.", markersize=3, label="in walking")
        reserve = "" if joint.reserve is None else f": {joint.reserve:.2g} times what it needs"
        for axes, title, label in ((left, "", "moment arm (mm)"), (right, reserve, "torque (N m)")):
            axes.axhline(0, color="0.6", linewidth=0.6)
            axes.axvline(joint.stand, color="0.4", linestyle="--", linewidth=0.8)
            axes.axvline(joint.lie, color="0.4", linestyle=":", linewidth=0.8)
            axes.set(ylabel=label, xlabel="angle (rad); dashed standing, dotted lying")
            axes.set_title(joint.name + title, parse_math=False)
            for text in axes.legend(fontsize=7).get_texts() if axes.get_legend_handles_labels()[0] else ():
                text.set_parse_math(False)
    return figure
