import json
from pathlib import Path

import numpy as np
import pytest

from bathypod.water.coefficients import coefficients
from bathypod.water.shapes import BOX, CYLINDER, SPHERE, Solid


def shape(kind, *half):
    return Solid("link", kind, np.array(half, dtype=float), np.eye(3), np.zeros(3))


@pytest.mark.parametrize(("length", "tabled"), [(1, 0.68), (2, 0.36), (3, 0.24), (5, 0.15), (10, 0.08)])
def test_a_box_has_about_dnvs_added_mass_of_square_prisms(length, tabled):
    assert coefficients(shape(BOX, length, 1, 1)).added_mass[0] == pytest.approx(tabled, rel=0.1)


def test_a_long_rod_carries_its_own_volume_of_water_sideways_and_none_in_spin():
    rod = coefficients(shape(CYLINDER, 1, 1, 1e4))
    assert rod.added_mass == pytest.approx([1, 1, 0], abs=1e-3)
    assert rod.added_inertia == pytest.approx([1, 1, 0], abs=1e-3)


def test_a_thin_disc_has_the_added_mass_of_potential_flow():
    disc = shape(CYLINDER, 1, 1, 1e-4)
    found = coefficients(disc)
    assert found.added_mass[2] * disc.volume == pytest.approx(8 / 3, rel=1e-3)
    assert found.added_inertia[0] * disc.volume * disc.gyration[0] == pytest.approx(16 / 45, rel=1e-3)


def test_a_spinning_sphere_carries_no_water():
    assert not coefficients(shape(SPHERE, 1, 1, 1)).added_inertia.any()


@pytest.mark.parametrize(
    ("name", "solid", "order"),
    [
        ("sphere D=1 (exact 261.80)", shape(SPHERE, 0.5, 0.5, 0.5), [0, 1, 2]),
        ("cube 1 m", shape(BOX, 0.5, 0.5, 0.5), [0, 1, 2]),
        ("plate 1x1x0.05", shape(BOX, 0.5, 0.5, 0.025), [0, 1, 2]),
        ("box 0.6x0.3x0.15", shape(BOX, 0.3, 0.15, 0.075), [0, 1, 2]),
        ("cylinder L=1 D=0.2 along x", shape(CYLINDER, 0.1, 0.1, 0.5), [2, 0, 1]),
    ],
)
def test_added_mass_and_inertia_agree_with_capytaine(name, solid, order):
    reference = json.loads(Path(__file__).with_name("added_mass_reference.json").read_text())[name]
    found = coefficients(solid)
    ours = 1000 * solid.volume * np.r_[found.added_mass[order], (solid.gyration * found.added_inertia)[order]]
    tolerances = [0.036] * 5 + [0.09] if "plate" in name else [0.026] * 6
    assert (np.abs(ours - reference) <= np.multiply(tolerances, reference)).all()
