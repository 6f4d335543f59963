"""Rewrites a robot's URDF so that RViz can draw all of it."""

import copy
import os
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from bathypod.base.errors import InputError
from bathypod.robot.description import Robot, urdf_path
from bathypod.robot.urdf.packages import find_resource


def drawable_urdf(robot: Robot) -> str:
    """RViz finds a mesh only in an installed package or by its full address, and draws only `<visual>`.

    So meshes are named as it needs, and a link whose looks are missing is drawn as its collision shapes.
    """
    tree, settings = ElementTree.fromstring(robot.skeleton.urdf), robot.settings
    folder = (urdf_path(settings) if settings.urdf else settings.source).parent
    has_looks = tree.find("link/visual") is not None
    for link in tree.findall("link"):
        missing = [part for part in link if not all(_address(mesh, folder) for mesh in part.iter("mesh"))]
        link[:] = [part for part in link if part not in missing]
        if missing or not has_looks:
            link.extend(map(_as_visual, link.findall("collision")))
    for visual in tree.findall("link/visual"):
        if visual.find("material") is None and visual.find("geometry/mesh") is None:  # It would be pure red.
            SubElement(SubElement(visual, "material", name="unpainted"), "color", rgba="0.72 0.76 0.8 1")
    return ElementTree.tostring(tree, "unicode")


def _address(mesh: Element, folder: Path) -> bool:
    """Says whether it was found. An installed package's name is kept, as it also holds on another machine."""
    name = mesh.get("filename", "")
    try:
        path = find_resource(name, folder).resolve()
    except InputError:
        return False
    address, prefixes = urlsplit(name), os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
    installed = (Path(prefix, "share", address.netloc + address.path) for prefix in prefixes)
    if address.scheme != "package" or not any(file.is_file() for file in installed):
        mesh.set("filename", f"file://{path}")
    return True


def _as_visual(collision: Element) -> Element:
    visual = Element("visual")
    visual.extend(copy.deepcopy(part) for part in collision if part.tag in ("origin", "geometry"))
    return visual
