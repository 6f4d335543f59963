"""Added mass by a panel method, against the coefficients that Bathypod uses.

    python benchmarks/added_mass.py            random boxes and cylinders, and a box near the seabed
    python benchmarks/added_mass.py --tables   the tables of water/coefficients.py that come from here

The potential is constant on each flat panel, and satisfies Green's identity at the panel's centre.
"""

import sys

import numpy as np

from bathypod.views.solids import grid_quads
from bathypod.water.coefficients import coefficients
from bathypod.water.shapes import BOX, CYLINDER, Solid


def surface(kind, half):
    """Quadrilaterals, which crowd towards the edges."""
    if kind == CYLINDER:
        rim, side = np.sin(np.linspace(0, np.pi / 2, 10)), -np.cos(np.linspace(0, np.pi, 21))
        radii, heights = np.r_[rim, np.ones(19), rim[::-1]], np.r_[-np.ones(9), side, np.ones(9)]
        around = np.linspace(0, 2 * np.pi, 33)[:, None]
        radii = radii * np.sqrt(around[1] / np.sin(around[1]))  # The polygon has the circle's area.
        points = np.broadcast_arrays(radii * np.cos(around), radii * np.sin(around), heights)
        return grid_quads(np.dstack(points)) * half
    u, v = np.meshgrid(*[-np.cos(np.linspace(0, np.pi, 17))] * 2, indexing="ij")
    top = grid_quads(np.dstack([u, v, np.ones_like(u)]))
    return (
        np.concatenate([np.roll(face, turn, 2) for face in (top, -top[:, ::-1]) for turn in range(3)]) * half
    )


def influence(points, quads, normals):
    """The solid angle of each panel from each point, and its integral of 1 / r (Hess and Smith, 1967)."""
    corners = [quads[None, :, corner] - points[:, None] for corner in range(4)]
    lengths = [np.linalg.norm(corner, axis=2) for corner in corners]
    angle = source = 0.0
    for triangle in ((0, 1, 2), (0, 2, 3)):
        (a, b, c), (la, lb, lc) = ([each[corner] for corner in triangle] for each in (corners, lengths))
        below = la * lb * lc + (a * b).sum(2) * lc + (a * c).sum(2) * lb + (b * c).sum(2) * la
        angle += 2 * np.arctan2((a * np.cross(b, c)).sum(2), below)
    for start in range(4):
        edge, both = quads[:, (start + 1) % 4] - quads[:, start], lengths[start] + lengths[(start + 1) % 4]
        size = np.linalg.norm(edge, axis=1) + 1e-300
        outwards = np.cross(edge, normals) / size[:, None]
        source += (corners[start] * outwards).sum(2) * np.log((both + size) / (both - size + 1e-300))
    return angle, source - (corners[0] * normals).sum(2) * angle


def added_mass(kind, half, gap=None):
    """Along and then about each axis, for a density of 1. A seabed at a `gap` below is the body's mirror image."""
    quads = surface(kind, np.array(half, float))
    areas = np.cross(quads[:, 2] - quads[:, 0], quads[:, 3] - quads[:, 1]) / 2
    normals, centres = areas / np.linalg.norm(areas, axis=1)[:, None], quads.mean(axis=1)
    angle, source = influence(centres, quads, normals)
    np.fill_diagonal(angle, 2 * np.pi)
    if gap is not None:
        mirrored = influence(centres * (1, 1, -1) - (0, 0, 2 * (half[2] + gap)), quads, normals)
        angle, source = angle + mirrored[0], source + mirrored[1]
    motions = np.c_[normals, np.cross(centres, normals)]
    potentials = np.linalg.solve(angle, source @ motions)
    return np.linalg.norm(areas, axis=1) @ (potentials * motions)


def ours(kind, half):
    shape = Solid("link", kind, np.array(half, float), np.eye(3), np.zeros(3))
    found = coefficients(shape)
    return shape.volume * np.r_[found.added_mass, shape.gyration * found.added_inertia]


def print_tables():
    for slenderness in (0.05, 0.1, 0.25, 0.375, 0.5, 0.75, 1, 1.5, 2.5, 5, 10, 25):
        across, _, along, turning, *_ = added_mass(CYLINDER, (1, 1, slenderness))
        usual = 2 * np.pi * slenderness, 8 / 3, 16 / 45 + 2 / 3 * np.pi * slenderness**3
        print(f"{slenderness}: {np.divide((across, along, turning), usual).round(3).tolist()}")
    for long in (1, 2, 5, 20, 100):
        row = [added_mass(BOX, (depth, 1, long))[0] / (2 * np.pi * long) for depth in (0.2, 1, 3, 10, 50)]
        print(f"{long}: {np.round(row, 3).tolist()}")
    for thin in (0.02, 0.1, 0.5, 0.75, 1):
        row = [
            added_mass(BOX, (x, 1, thin))[3] / (2 * np.pi * x**2 / (x + 0.25))
            for x in (0.02, 0.1, 0.5, 2, 10)
        ]
        print(f"{thin}: {np.round(row, 3).tolist()}")


def compare():
    random, errors = np.random.default_rng(0), []
    for kind in [BOX] * 20 + [CYLINDER] * 10:
        half = np.exp(random.uniform(0, np.log(30), 3))
        half[1] = half[0] if kind == CYLINDER else half[1]
        axes = slice(5 if kind == CYLINDER else 6)
        errors += list(np.abs(ours(kind, half)[axes] / added_mass(kind, half)[axes] - 1))
    print(f"30 shapes of proportions up to 30: median error {np.median(errors):.1%}, worst {max(errors):.1%}")
    half = 0.3, 0.15, 0.075
    for gap in (0.0375, 0.075, 0.15, 0.3):
        more = added_mass(BOX, half, gap) / added_mass(BOX, half) - 1
        print(f"a box of 0.6 x 0.3 x 0.15 m, {gap} m over the seabed:", *(f"{each:+.0%}" for each in more))


if __name__ == "__main__":
    print_tables() if "--tables" in sys.argv else compare()
