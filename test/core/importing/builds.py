"""Robots of several builds. Their links have numbers for names, so that only their shape can be used."""

from dataclasses import dataclass, replace

import numpy as np
import trimesh

X, Y, Z = np.eye(3)


@dataclass(frozen=True)
class Segment:
    """Of the left front leg, which the others mirror."""

    axis: np.ndarray
    span: np.ndarray
    limits: tuple = (-2.6, 2.6)
    kind: str = "revolute"


@dataclass(frozen=True)
class Build:
    hull: tuple
    density: float
    radius: float
    leg: tuple
    effort: float = 1000
    toes: bool = False
    meshes: bool = False
    extra: str = ""
    rows: tuple = (1, -1)
    centre: tuple = (0, 0, 0)
    rpy: str = ""
    """Of the trunk, under a root link."""


def words(values):
    return " ".join(f"{value:.9g}" for value in values)


def link(name, mass, size, at=(0, 0, 0), geometry=None, centre=None):
    xx, yy, zz = mass * (np.square(size).sum() - np.square(size)) / 12
    geometry = geometry or f'<box size="{words(size)}"/>'
    return (
        f'<link name="{name}"><inertial><origin xyz="{words(at if centre is None else centre)}"/>'
        f'<mass value="{mass}"/>'
        f'<inertia ixx="{xx}" iyy="{yy}" izz="{zz}" ixy="0" ixz="0" iyz="0"/></inertial>'
        f'<collision><origin xyz="{words(at)}"/><geometry>{geometry}</geometry></collision></link>'
    )


def joint(parent, child, at, kind="fixed", axis=X, limits=(-1, 1), effort=1000):
    return (
        f'<joint name="to_{child}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{words(at)}"/><axis xyz="{words(axis)}"/>'
        f'<limit lower="{limits[0]}" upper="{limits[1]}" effort="{effort}" velocity="10"/></joint>'
    )


def write_urdf(build, folder):
    def solid(name, size, at, centre=None):
        geometry = None
        if build.meshes:
            (folder / "meshes").mkdir(exist_ok=True)
            capsule = trimesh.creation.capsule(height=size[2] - size[0], radius=size[0] / 2, count=(8, 12))
            mesh = capsule if size[2] > 2 * size[0] else trimesh.creation.box(size)
            mesh.apply_scale(1000).export(folder / "meshes" / f"{name}.stl")
            geometry = f'<mesh filename="package://{folder.name}/meshes/{name}.stl" scale="1e-3 1e-3 1e-3"/>'
        return link(name, build.density * np.prod(size), size, at, geometry, centre)

    xml = solid("trunk", np.array(build.hull), (0, 0, 0), build.centre) + build.extra
    for number, (front, left) in enumerate((front, left) for front in build.rows for left in (1, -1)):
        mirror = np.array([np.sign(front) or 1, left, 1])
        parent, at = "trunk", np.array([0.42 * front * build.hull[0], 0.55 * left * build.hull[1], 0])
        for index, segment in enumerate(build.leg):
            name, span = f"part{number}{index}", mirror * segment.span
            xml += solid(name, np.maximum(np.abs(span), 2 * build.radius), span / 2)
            axis = segment.axis * (1 if segment.axis[1] or segment.kind == "prismatic" else left)
            xml += joint(parent, name, at, segment.kind, axis, segment.limits, build.effort)
            parent, at = name, span
        if build.toes:
            ball = f'<sphere radius="{1.5 * build.radius}"/>'
            xml += link(f"part{number}9", 0.01, [build.radius] * 3, geometry=ball)
            xml += joint(parent, f"part{number}9", at)
    if build.rpy:
        xml += '<link name="cad"/>' + joint("cad", "trunk", (0, 0, 0)).replace(
            "<origin", f'<origin rpy="{build.rpy}"'
        )
    path = folder / "robot.urdf"
    path.write_text(f'<robot name="test">{xml}</robot>')
    return path


DOG = Build(
    (0.4, 0.18, 0.1),
    1500,
    0.012,
    (Segment(X, 0.04 * Y, (-0.7, 0.7)), Segment(Y, -0.18 * Z), Segment(Y, -0.18 * Z, (-2.6, -0.5))),
    toes=True,
)
TAIL = "".join(
    link(name, 0.1, (0.2, 0.02, 0.02), (-0.1, 0, 0)) + joint(parent, name, (-0.2, 0, 0), "revolute", Y)
    for parent, name in (("trunk", "part80"), ("part80", "part81"))
)
MESHED = replace(DOG, leg=DOG.leg[1:], toes=False, meshes=True, hull=(0.4, 0.25, 0.1))
BUILDS = {
    "dog": DOG,
    "heavy": Build((2, 1.1, 0.5), 1700, 0.07, (Segment(Y, -0.7 * Z), Segment(Y, -0.8 * Z)), 8000, toes=True),
    "sprawling": Build(
        (0.3, 0.16, 0.06),
        1400,
        0.01,
        (Segment(Z, 0.04 * Y, (-1, 1)), Segment(X, 0.1 * Y, (-1.5, 1.5)), Segment(X, 0.16 * Y, (-2.5, 2.5))),
    ),
    "paddling": Build(
        (0.25, 0.12, 0.05),
        1400,
        0.008,
        (Segment(Z, 0.06 * Y, (-1, 1)), Segment(X, 0.13 * Y, (-1.5, 1.5))),
    ),
    "meshes": MESHED,
    "floating": replace(DOG, density=600, centre=(0.02, 0.005, 0)),
    "meshes_tail_and_dummy_root": replace(
        MESHED, extra=TAIL + '<link name="world"/>' + joint("world", "trunk", 0.38 * Z, "floating")
    ),
    "telescopic": replace(DOG, leg=(Segment(Y, -0.15 * Z), Segment(Z, -0.15 * Z, (0, 0.14), "prismatic"))),
    "ankles": replace(DOG, leg=(*DOG.leg[1:], Segment(Y, -0.04 * Z)), toes=False),
    "three_pitch": replace(DOG, leg=(Segment(Y, -0.14 * Z),) * 3, hull=(0.5, 0.25, 0.1)),
}


def random_build(seed):
    """Of 1 to 100 kg. The seed's last bits choose four or six legs, two or three joints, and upright or sprawling."""
    random = np.random.default_rng(seed)
    six, three, sprawls = seed & 1, seed & 2, seed & 4
    mass, density = 10 ** random.uniform(0, 2), random.uniform(1200, 1900)
    shape = np.array(
        [random.uniform(0.9, 1.1) + 0.35 * six, random.uniform(0.42, 0.6), random.uniform(0.16, 0.24)]
    )
    size = (0.9 * mass / density / shape.prod()) ** (1 / 3)
    hip, thigh, shank = size * random.uniform((0.08, 0.3, 0.35), (0.13, 0.42, 0.5))
    if sprawls:
        leg = [
            Segment(Z, hip * Y, (-1, 1)),
            Segment(X, 0.8 * thigh * Y, (-1.5, 1.5)),
            Segment(X, shank * Y, (-2.5, 2.5)),
        ]
        leg = leg if three else [Segment(Z, 2 * hip * Y, (-1, 1)), replace(leg[1], span=shank * Y)]
    else:
        knee = (-2.6, -0.3) if random.random() < 0.5 else (-2.6, 2.6)
        leg = [Segment(X, hip * Y, (-0.7, 0.7)), Segment(Y, -thigh * Z), Segment(Y, -shank * Z, knee)][
            not three :
        ]
    return Build(
        tuple(size * shape),
        density,
        size * random.uniform(0.02, 0.03),
        tuple(leg),
        toes=random.random() < 0.5,
        rows=(1, 0, -1) if six else (1, -1),
        centre=size * random.uniform((-0.01, -0.003, -0.04), (0.01, 0.003, 0)),
    )
