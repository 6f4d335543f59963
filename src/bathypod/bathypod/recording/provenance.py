"""Stores the whole of what made a recording, so that its bag needs no other file.

It travels as JSON on a topic, which outlives a power loss, a conversion and a lost metadata.yaml. Bags are kept
for years: add keys only with a default, and raise FORMAT only with a reader for the older ones.
"""

import json
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from bathypod import __version__
from bathypod.base.errors import InputError
from bathypod.base.files import whole_file, write_text
from bathypod.settings.model import Settings
from bathypod.settings.overrides import apply_changes, entry_at, replaced
from bathypod.settings.section import explicit_pressures
from bathypod.settings.survey.rasters import write_geotiff

FORMAT = 1

_MAP_FILE = "site.tif"


class Provenance(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64", defer_build=True)

    format: int
    version: str
    """The release of Bathypod that made it."""
    source: str
    """The name of the robot's file."""
    lockstep: bool
    """Whether the stamps are simulated time, from zero."""
    settings: dict[str, Any]
    """The file as it was written, with every override applied."""
    resolved: dict[str, Any] = {}
    """Every setting in SI units, with that release's defaults."""
    urdf: str | None = None
    """The URDF with xacro expanded, and before the file's weighed masses and ballast."""
    meshes: dict[str, bytes] = {}
    """Each mesh's file is under its name in the URDF."""
    height_map: bytes | None = None
    """The map is a GeoTIFF with the start at its origin, whose values `settings` explains."""

    def unpack(self, folder: Path) -> Path:
        """Write the robot's files in an empty folder. Returns its settings file."""
        document = dict(self.settings)
        # An earlier release took bare pressures as written.
        for path, pressure in explicit_pressures(Settings, document):
            document = replaced(document, path, pressure, self.source)
        if volume := entry_at(self.resolved, "valves.tank.volume"):  # It took cubic feet for water, too.
            document = apply_changes(document, {"valves.tank.volume": volume})
        if self.urdf is not None:
            for name, content in self.meshes.items():
                with whole_file(self._mesh_path(folder, name)) as draft:
                    draft.write_bytes(content)
            write_text(folder / "robot.urdf", self.with_meshes_in(folder, self.urdf))
            document["urdf"] = "robot.urdf"
            document["xacro_args"] = None  # It was expanded already, and nothing in a bag is evaluated.
        if self.height_map:
            with whole_file(folder / _MAP_FILE) as draft:
                draft.write_bytes(self.height_map)
        file = folder / "robot.yaml"
        write_text(file, yaml.safe_dump(document, sort_keys=False))
        return file

    def with_meshes_in(self, folder: Path, urdf: str) -> str:
        """Return a URDF that names the meshes which `unpack` wrote in `folder`."""
        if not self.meshes:
            return urdf
        robot = ElementTree.fromstring(urdf)
        for mesh in robot.iter("mesh"):
            if (name := mesh.get("filename", "")) in self.meshes:
                mesh.set("filename", self._mesh_path(folder, name).resolve().as_uri())
        return ElementTree.tostring(robot, "unicode")

    def _mesh_path(self, folder: Path, name: str) -> Path:
        return folder / f"mesh{list(self.meshes).index(name)}{PurePosixPath(name.strip()).suffix}"


def provenance_of(settings: Settings, lockstep: bool) -> Provenance:
    from bathypod.robot.description import urdf_path  # Pinocchio, which reading a bag never needs.
    from bathypod.robot.urdf.text import read_urdf

    path = urdf_path(settings) if settings.urdf and not settings.chain else None
    urdf = read_urdf(path, settings.xacro_args) if path else None
    document, site = settings.document, settings.site
    if site:
        stored = {
            "file": _MAP_FILE,
            "values": "elevation" if site.from_surface else "height",
            "start": ["0", "0"],
        }
        document = replaced(document, ["seabed", "height_map"], stored, settings.source.name)
    return Provenance(
        format=FORMAT,
        version=__version__,
        source=settings.source.name,
        lockstep=lockstep,
        settings=document,
        resolved=settings.model_dump(mode="json"),
        urdf=urdf,
        meshes=_meshes(urdf, path.parent) if path and urdf else {},
        height_map=write_geotiff(site.as_survey()) if site else None,
    )


def read_provenance(text: str) -> Provenance:
    try:
        head = json.loads(text)
        if head["format"] > FORMAT:
            raise InputError(
                f"its settings were stored by Bathypod {head.get('version')}; upgrade to read them"
            )
        return Provenance.model_validate_json(text)
    except (json.JSONDecodeError, ValidationError, KeyError, TypeError):
        raise InputError("its provenance topic does not hold Bathypod's settings") from None


def _meshes(urdf: str, folder: Path) -> dict[str, bytes]:
    """Read the URDF's meshes. One that is missing can only be for show, since the robot has loaded."""
    from bathypod.robot.urdf.packages import find_resource

    found = {}
    for name in dict.fromkeys(mesh.get("filename", "") for mesh in ElementTree.fromstring(urdf).iter("mesh")):
        try:
            found[name] = find_resource(name, folder).read_bytes()
        except InputError:
            continue
    return found
