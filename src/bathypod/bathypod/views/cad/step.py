"""Writes turned solids and bent plates as STEP (ISO 10303-21, AP214), with exact planes, cylinders and cones.

Each curved face is written as two halves, so that a reader has no seam to find.
"""

import math
import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from matplotlib.colors import to_rgb

from bathypod.base.records import Array

_HEADER = """ISO-10303-21;
HEADER;
FILE_DESCRIPTION((''),'2;1');
FILE_NAME({},'',(''),(''),'Bathypod','Bathypod','');
FILE_SCHEMA(('AUTOMOTIVE_DESIGN {{ 1 0 10303 214 1 1 1 1 }}'));
ENDSEC;
DATA;
"""


class Turned(NamedTuple):
    """A solid of revolution."""

    name: str
    colour: str
    origin: Array
    axis: Array
    profile: Sequence[tuple[float, float]]
    """The corners of its section as (radius, height), anticlockwise. Only a flat face may reach the axis."""

    def lumps(self) -> list[Array]:
        """Return points whose convex hull is its outside."""
        ring = ring_about(self.axis)
        return [np.concatenate([self.origin + r * ring + height * self.axis for r, height in self.profile])]

    def moved(self, rotation: Array, position: Array) -> "Turned":
        return self._replace(origin=position + rotation @ self.origin, axis=rotation @ self.axis)


class Folded(NamedTuple):
    """A plate of flat facets that meet edge to edge, with round holes."""

    name: str
    colour: str
    facets: Sequence[Array]
    """Each is (2, corners, 3): its lower and its upper face, both anticlockwise from above."""
    bores: Sequence[tuple[int, Array, float]]
    """The facet of each hole, its centre on the lower face, and its radius."""

    def lumps(self) -> list[Array]:
        """Return the corners of its first facet, of its last, and of all those between."""
        groups = self.facets[:1], self.facets[1:-1], self.facets[-1:]
        return [np.concatenate(group, axis=1).reshape(-1, 3) for group in groups if group]

    def moved(self, rotation: Array, position: Array) -> "Folded":
        bores = [(facet, position + rotation @ at, radius) for facet, at, radius in self.bores]
        return self._replace(facets=[position + facet @ rotation.T for facet in self.facets], bores=bores)


Body = Turned | Folded


class Component(NamedTuple):
    """Solids in one frame, with the pose of that frame in an assembly."""

    name: str
    solids: Sequence[Body]
    rotation: Array = np.eye(3)
    position: Array = np.zeros(3)


def _square_to(axis: Array) -> Array:
    """Return a unit vector at right angles to this one."""
    across = np.cross(axis, np.eye(3)[np.abs(axis).argmin()])
    return across / np.linalg.norm(across)


def _normal(corners: Array) -> Array:
    """Return the unit vector about which the corners of a flat face run anticlockwise."""
    area = np.cross(corners[1:-1] - corners[0], corners[2:] - corners[0]).sum(axis=0)
    return area / np.linalg.norm(area)


def ring_about(axis: Array) -> Array:
    """Return a closed circle of radius 1 about this unit vector."""
    across, turns = _square_to(axis), np.linspace(0, math.tau, 33)[:, None]
    return np.cos(turns) * across + np.sin(turns) * np.cross(axis, across)


def part_step(component: Component) -> str:
    """Return the file of one part, with a body for each solid, in the component's own frame."""
    file = _File()
    file.product(component.name, [], component.solids)
    return file.text(component.name)


def assembly_step(name: str, components: Sequence[Component]) -> str:
    """Return the file of an assembly, with each component at its pose."""
    file = _File()
    poses = [file.placement(each.position, each.rotation[:, 2], each.rotation[:, 0]) for each in components]
    whole, whole_shape = file.product(name, poses, [])
    for number, (component, pose) in enumerate(zip(components, poses, strict=True)):
        part, shape = file.product(component.name, [], component.solids)
        names = _string(str(number)), _string(component.name), "''"
        use = file.add("NEXT_ASSEMBLY_USAGE_OCCURRENCE", *names, whole, part, "$")
        move = file.named("ITEM_DEFINED_TRANSFORMATION", "''", file.origin, pose)
        relation = file.add(
            "",
            f"REPRESENTATION_RELATIONSHIP('','',{shape},{whole_shape})"
            f"REPRESENTATION_RELATIONSHIP_WITH_TRANSFORMATION({move})SHAPE_REPRESENTATION_RELATIONSHIP()",
        )
        placed = file.named("PRODUCT_DEFINITION_SHAPE", "''", use)
        file.add("CONTEXT_DEPENDENT_SHAPE_REPRESENTATION", relation, placed)
    return file.text(name)


def _string(text: str) -> str:
    text = text.replace("\\", "\\\\").replace("'", "''")

    def escaped(found: re.Match[str]) -> str:
        code = ord(found[0])
        return f"\\X2\\{code:04X}\\X0\\" if code < 2**16 else f"\\X4\\{code:08X}\\X0\\"

    return "'" + re.sub("[^ -~]", escaped, text) + "'"


def _value(value: object) -> str:
    """A string is written as it is, so that it can be a reference."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple | np.ndarray):
        return f"({','.join(map(_value, value))})"
    if isinstance(value, bool):
        return ".T." if value else ".F."
    return f"{value:.12f}".rstrip("0")


class _File:
    """The entities of a file. Each method adds some, and returns the reference to the last."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.styles: list[str] = []
        application = self.add("APPLICATION_CONTEXT", "'automotive design'")
        protocol = "'international standard','automotive_design',2000"
        self.add("APPLICATION_PROTOCOL_DEFINITION", protocol, application)
        self.product_context = self.named("PRODUCT_CONTEXT", application, "'mechanical'")
        self.stage = self.add("PRODUCT_DEFINITION_CONTEXT", "'part definition'", application, "'design'")
        units = [
            self.add("", "LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT(.MILLI.,.METRE.)"),
            self.add("", "NAMED_UNIT(*)PLANE_ANGLE_UNIT()SI_UNIT($,.RADIAN.)"),
            self.add("", "NAMED_UNIT(*)SI_UNIT($,.STERADIAN.)SOLID_ANGLE_UNIT()"),
        ]
        accuracy = "LENGTH_MEASURE(1.E-06)", units[0], "'distance_accuracy_value'", "''"
        self.context = (
            "GEOMETRIC_REPRESENTATION_CONTEXT(3)"
            f"GLOBAL_UNCERTAINTY_ASSIGNED_CONTEXT(({self.add('UNCERTAINTY_MEASURE_WITH_UNIT', *accuracy)}))"
            f"GLOBAL_UNIT_ASSIGNED_CONTEXT({_value(units)})REPRESENTATION_CONTEXT('','3D')"
        )
        self.origin = self.placement(np.zeros(3), np.eye(3)[2], np.eye(3)[0])

    def add(self, kind: str, *values: object) -> str:
        self.lines.append(f"#{len(self.lines) + 1}={kind}{_value(values)};\n")
        return f"#{len(self.lines)}"

    def named(self, kind: str, *values: object) -> str:
        """Add an entity whose first value is a name, which is left empty."""
        return self.add(kind, "''", *values)

    def text(self, name: str) -> str:
        context = self.add("", self.context)
        self.named("MECHANICAL_DESIGN_GEOMETRIC_PRESENTATION_REPRESENTATION", self.styles, context)
        return _HEADER.format(_string(name)) + "".join(self.lines) + "ENDSEC;\nEND-ISO-10303-21;\n"

    def placement(self, origin: Array, z: Array, x: Array) -> str:
        axes = self.named("DIRECTION", z), self.named("DIRECTION", x)
        return self.named("AXIS2_PLACEMENT_3D", self.named("CARTESIAN_POINT", origin), *axes)

    def product(self, name: str, poses: list[str], solids: Sequence[Body]) -> tuple[str, str]:
        """Return the references to its definition and to its shape."""
        product = self.add("PRODUCT", _string(name), _string(name), "''", [self.product_context])
        self.add("PRODUCT_RELATED_PRODUCT_CATEGORY", "'part'", "$", [product])
        version = self.named("PRODUCT_DEFINITION_FORMATION", "''", product)
        definition = self.add("PRODUCT_DEFINITION", "'design'", "''", version, self.stage)
        kind = "ADVANCED_BREP_SHAPE_REPRESENTATION" if solids else "SHAPE_REPRESENTATION"
        items = [self.origin, *poses, *map(self._solid, solids)]
        shape = self.add(kind, _string(name), items, self.add("", self.context))
        defined = self.named("PRODUCT_DEFINITION_SHAPE", "''", definition)
        self.add("SHAPE_DEFINITION_REPRESENTATION", defined, shape)
        return definition, shape

    def _solid(self, solid: Body) -> str:
        faces = self._faces(solid) if isinstance(solid, Turned) else self._facets(solid)
        body = self.add("MANIFOLD_SOLID_BREP", _string(solid.name), self.named("CLOSED_SHELL", faces))
        paint = self.named("FILL_AREA_STYLE_COLOUR", self.named("COLOUR_RGB", *to_rgb(solid.colour)))
        fill = self.add("SURFACE_STYLE_FILL_AREA", self.named("FILL_AREA_STYLE", [paint]))
        sides = self.add("SURFACE_STYLE_USAGE", ".BOTH.", self.named("SURFACE_SIDE_STYLE", [fill]))
        self.styles.append(
            self.named("STYLED_ITEM", [self.add("PRESENTATION_STYLE_ASSIGNMENT", [sides])], body)
        )
        return body

    def _faces(self, solid: Turned) -> list[str]:
        rims = [self._rim(solid, *corner) for corner in solid.profile]
        sides = zip(rims, rims[1:] + rims[:1], strict=True)
        return [
            face
            for start, end in sides
            if start.radius or end.radius
            for face in self._side(solid, start, end)
        ]

    def _side(self, solid: Turned, start: "_Rim", end: "_Rim") -> list[str]:
        """A face runs forwards along the rim at the start of its side of the profile, and back along the other."""
        wider, higher = float(end.radius - start.radius), float(end.height - start.height)
        # A cone widens along its own axis.
        axis = -solid.axis if wider * higher < 0 else solid.axis
        pose = self.placement(solid.origin + start.height * solid.axis, axis, _square_to(solid.axis))
        if not higher:
            loops = [[(arc, True) for arc in start.arcs], [(arc, False) for arc in end.arcs]]
            outer, inner = loops if wider < 0 else loops[::-1]
            return [self._face(self.named("PLANE", pose), wider < 0, outer, inner)]
        slope = [math.atan(abs(wider / higher))] if wider else []
        surface = self.named(
            "CONICAL_SURFACE" if wider else "CYLINDRICAL_SURFACE", pose, start.radius, *slope
        )
        lines = [self._line(start.corners[side], end.corners[side]) for side in (0, 1)]
        halves = [(start.arcs[half], lines[1 - half], end.arcs[half], lines[half]) for half in (0, 1)]
        ways = True, True, False, False
        return [self._face(surface, higher > 0, list(zip(edges, ways, strict=True))) for edges in halves]

    def _facets(self, solid: Folded) -> list[str]:
        """Each facet has its two faces, and a wall along each edge that it shares with no other."""
        corner, line, faces = cache(lambda *point: self._corner(np.array(point))), cache(self._line), []

        def flat(points: Array, *holes: list[tuple[str, bool]]) -> str:
            ends = [corner(*point) for point in points.round(8) + 0.0]
            loop = [(line(*sorted(pair)), pair[0] < pair[1]) for pair in pairwise(ends + ends[:1])]
            normal = _normal(points)
            return self._face(
                self.named("PLANE", self.placement(points[0], normal, _square_to(normal))), True, loop, *holes
            )

        for index, (lower, upper) in enumerate(solid.facets):
            up, rims = _normal(upper), []
            for _, at, radius in (bore for bore in solid.bores if bore[0] == index):
                bore = Turned("", "", at, up, ())
                rims.append([self._rim(bore, radius, height) for height in ((upper[0] - at) @ up, 0.0)])
                faces += self._side(bore, *rims[-1])
            faces.append(flat(upper, *([(arc, False) for arc in top.arcs] for top, _ in rims)))
            faces.append(flat(lower[::-1], *([(arc, True) for arc in bottom.arcs] for _, bottom in rims)))
        walls = [
            np.array([*f[0, [n - 1, n]], *f[1, [n, n - 1]]]) for f in solid.facets for n in range(f.shape[1])
        ]
        middles = [tuple(wall.mean(axis=0).round(6) + 0.0) for wall in walls]
        return faces + [
            flat(wall) for wall, middle in zip(walls, middles, strict=True) if middles.count(middle) == 1
        ]

    def _corner(self, point: Array) -> "_Corner":
        return _Corner(self.named("VERTEX_POINT", self.named("CARTESIAN_POINT", point)), tuple(point))

    def _rim(self, solid: Turned, radius: float, height: float) -> "_Rim":
        centre, across = solid.origin + height * solid.axis, _square_to(solid.axis)
        if not radius:
            return _Rim(radius, height, [], [])
        ends = [self._corner(centre + way * radius * across) for way in (1, -1)]
        circle = self.named("CIRCLE", self.placement(centre, solid.axis, across), radius)
        arcs = [
            self.named("EDGE_CURVE", *(end.vertex for end in ends[::way]), circle, True) for way in (1, -1)
        ]
        return _Rim(radius, height, ends, arcs)

    def _line(self, start: "_Corner", end: "_Corner") -> str:
        along = np.subtract(end.point, start.point)
        vector = self.named("VECTOR", self.named("DIRECTION", along / np.linalg.norm(along)), 1.0)
        line = self.named("LINE", self.named("CARTESIAN_POINT", start.point), vector)
        return self.named("EDGE_CURVE", start.vertex, end.vertex, line, True)

    def _face(self, surface: str, faces_out: bool, *loops: list[tuple[str, bool]]) -> str:
        bounds: list[str] = []
        for loop in filter(None, loops):
            kind = "FACE_BOUND" if bounds else "FACE_OUTER_BOUND"
            edges = [self.named("ORIENTED_EDGE", "*", "*", *edge) for edge in loop]
            bounds.append(self.named(kind, self.named("EDGE_LOOP", edges), True))
        return self.named("ADVANCED_FACE", bounds, surface, faces_out)


class _Corner(NamedTuple):
    vertex: str
    point: tuple[float, ...]


class _Rim(NamedTuple):
    """The circle that a corner of a profile sweeps, as two arcs between two points."""

    radius: float
    height: float
    corners: list[_Corner]
    arcs: list[str]
