"""Finds the ROS packages and files that a URDF names, with or without ROS."""

import os
import re
from collections.abc import Iterator
from functools import cache
from itertools import chain, product
from pathlib import Path
from urllib.parse import unquote

from bathypod.base.errors import InputError
from bathypod.settings.file_cache import depend_on

_ADVICE = "put the package's folder, or the one that holds it, in ROS_PACKAGE_PATH"


def find_resource(name: str, folder: Path) -> Path:
    """Returns the file at a `package://` or `file://` address, or at a path from the URDF's `folder`."""
    written = name.strip().replace("\\", "/")
    if address := re.fullmatch(r"(?:package|model)://([^/]+)/*(.*)", written):
        # A package that was copied or unpacked under another name still lies around its URDF.
        places = chain(
            ((root, address[2]) for root in chain(_package_folders(address[1], folder), _upwards(folder))),
            product(_upwards(folder)[:3], [written.partition("://")[2]]),  # CAD exporters leave it out.
        )
        advice = _ADVICE
    else:
        rest = written.removeprefix("file://")
        # A path of its author's machine ends in a folder and a file that may have come along.
        tail = "/".join(rest.split("/")[-2:])
        places = chain(product(_upwards(folder)[:2], [rest]), product(_upwards(folder)[:2], [tail]))
        advice = f"there is no file {folder / rest}"
    for root, rest in places:
        depend_on(root / rest)  # A file that is put there later hides the one that is found now.
        for path in (root / rest, root / unquote(rest)):
            # Windows and macOS do not tell leg.STL from leg.stl.
            for suffix in (path.suffix, path.suffix.lower(), path.suffix.upper()):
                if (spelling := path.parent / (path.stem + suffix)).is_file():
                    return spelling
    raise InputError(f"the mesh '{name}' is missing; {advice}")


def find_package(name: str, folder: Path) -> Path:
    """Returns a package's folder, for xacro's `$(find NAME)`."""
    for path in _package_folders(name, folder):
        return path
    raise InputError(f"the package '{name}' is missing; {_ADVICE}")


def _package_folders(name: str, folder: Path) -> Iterator[Path]:
    """Yields a package's copies, from around the URDF first, since that is the one that is being worked on."""
    manifest = re.compile(rb"<name>\s*" + re.escape(name.encode()) + rb"\s*</name>")
    installed = [prefix / "share" for prefix in _listed("AMENT_PREFIX_PATH")]

    def declares(file: Path) -> bool:
        return os.access(file, os.R_OK) and bool(manifest.search(file.read_bytes()))

    for place in (*_upwards(folder), *_listed("ROS_PACKAGE_PATH"), *installed):
        if place.name == name or declares(place / "package.xml"):
            yield place
        if (place / name).is_dir():
            yield place / name
    # A repository or a workspace keeps its packages in folders of their own.
    around = [place.parent for place in _upwards(folder) if (place / "package.xml").is_file()][:1]
    for place in (*around, *_listed("ROS_PACKAGE_PATH")):
        yield from (file.parent for file in manifests_below(place) if declares(file))


@cache
def manifests_below(place: Path) -> list[Path]:
    """Returns the packages' manifests in a workspace. Clear its cache for each URDF, since packages come and go."""
    return [file for depth in (1, 2, 3) for file in sorted(place.glob("*/" * depth + "package.xml"))]


def _upwards(folder: Path) -> tuple[Path, ...]:
    return folder.resolve(), *folder.resolve().parents


def _listed(variable: str) -> list[Path]:
    depend_on(variable)
    return [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry]
