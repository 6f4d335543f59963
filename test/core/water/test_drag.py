import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bathypod.settings.world import LinkSettings
from bathypod.water.drag import drag
from bathypod.water.hull import link_hulls
from bathypod.water.shapes import BOX, CYLINDER, SPHERE, Solid

STILL = (0.0, 0.0, 0.0)
vectors = st.tuples(*[st.floats(-3, 3)] * 3)


def hull(kind, half):
    shape = Solid("link", kind, np.array(half), np.eye(3), np.zeros(3))
    return link_hulls([shape], LinkSettings(drag=(1, 1, 1)), 1000.0)[0]


def test_a_box_feels_half_rho_area_speed_squared_on_each_face():
    force, torque = drag(hull(BOX, [0.5, 1.0, 1.5]), (1.0, -2.0, 3.0), STILL)
    assert force == pytest.approx([-500 * 6 * 1, 500 * 3 * 4, -500 * 2 * 9])
    assert torque == pytest.approx(STILL, abs=1e-9)


@pytest.mark.parametrize("kind", [BOX, CYLINDER])
def test_a_rod_swung_about_its_end_feels_the_integral_along_it(kind):
    length, width, rate = 2.0, 0.01, 3.0
    force, torque = drag(
        hull(kind, [width / 2, width / 2, length / 2]), (rate * length / 2, 0.0, 0.0), (0.0, rate, 0.0)
    )
    assert force[0] == pytest.approx(-500 * width * rate**2 * length**3 / 3, rel=1e-4)
    assert torque[1] + force[0] * length / 2 == pytest.approx(
        -500 * width * rate**2 * length**4 / 4, rel=1e-4
    )


def test_a_rod_spun_about_its_middle_feels_the_integral_within_one_percent():
    _, torque = drag(hull(CYLINDER, [0.005, 0.005, 1.0]), STILL, (3.0, 0.0, 0.0))
    assert torque[0] == pytest.approx(-500 * 0.01 * 9 * 2**4 / 32, rel=0.01)


@given(st.sampled_from([BOX, CYLINDER, SPHERE]), vectors, vectors)
def test_drag_never_adds_energy(kind, velocity, spin):
    force, torque = drag(hull(kind, [0.2, 0.2, 0.2]), velocity, spin)
    assert np.dot(force, velocity) + np.dot(torque, spin) <= 1e-12
