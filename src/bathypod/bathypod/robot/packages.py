"""Finds the ROS packages and files that a URDF names, with or without ROS."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from bathypod.errors import InputError

_ADVICE = "put the package's folder, or the one that holds it, in ROS_PACKAGE_PATH"


def find_resource(name: str, folder: Path) -> Path:
    """The file at a `package://` or `file://` address, or at a path from the URDF's `folder`."""
    written = name.strip().replace("\\", "/")
    if address := re.fullmatch(r"(?:package|model)://([^/]+)/+(.*)", written):
        # A package that was copied or unpacked under another name still lies around its URDF.
        roots = [*_package_folders(address[1], folder), *_upwards(folder)]
        rest, advice = address[2], _ADVICE
    else:
        roots, rest = list(_upwards(folder))[:2], written.removeprefix("file://")
        advice = f"there is no file {folder / rest}"
    for path in (root / spelling for root in roots for spelling in (rest, unquote(rest))):
        if path.is_file():
            return path
    raise InputError(f"the mesh '{name}' is missing; {advice}")


def find_package(name: str, folder: Path) -> Path:
    """For xacro's `$(find NAME)`."""
    for path in _package_folders(name, folder):
        return path
    raise InputError(f"the package '{name}' is missing; {_ADVICE}")


def _package_folders(name: str, folder: Path) -> Iterator[Path]:
    """Around the URDF first, since that copy is the one that is being worked on."""
    manifest = re.compile(rb"<name>\s*" + re.escape(name.encode()) + rb"\s*</name>")
    installed = [prefix / "share" for prefix in _listed("AMENT_PREFIX_PATH")]
    for place in (*_upwards(folder), *_listed("ROS_PACKAGE_PATH"), *installed):
        file = place / "package.xml"
        if place.name == name or (file.is_file() and manifest.search(file.read_bytes())):
            yield place
        if (place / name).is_dir():
            yield place / name


def _upwards(folder: Path) -> tuple[Path, ...]:
    return folder.resolve(), *folder.resolve().parents


def _listed(variable: str) -> list[Path]:
    return [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry]
