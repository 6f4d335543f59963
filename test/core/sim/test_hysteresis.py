import numpy as np
import pytest

from bathypod import Simulator, analyse_stability, load_robot
from bathypod.base.records import zeros
from bathypod.muscle.laws import PRESLIDING, muscle_record
from bathypod.settings.muscles import MuscleType
from bathypod.sim.hysteresis import Braid, move_braid

KIND = {"law": "schulte", "diameter": 0.005, "braid_angle": "25 deg", "max_pressure": 6e5, "hysteresis": 0.05}
MUSCLE = muscle_record(MuscleType(**KIND), 0.2)
CYCLES = np.sin(np.linspace(0, 4 * np.pi, 801))


def slips(lengths, pressures):
    braid, found = zeros(Braid)[0], []
    braid["length"] = np.nan
    for length, pressure in np.broadcast(lengths, pressures):
        move_braid(braid, MUSCLE, length, pressure)
        found.append(braid["slip"])
    return np.array(found)


def test_a_held_muscle_is_weaker_while_it_fills_than_while_it_vents():
    assert slips(0.19, 3e5 + 2e5 * CYCLES)[[400, 600]].tolist() == [-1, 1]


@pytest.mark.parametrize("squeeze", [0, 3e7], ids=["regulated", "shut on water"])
def test_a_cycle_of_length_loses_the_area_of_a_maxwell_slip_loop(squeeze):
    lengths = 0.19 + 0.006 * CYCLES
    found = slips(lengths, 3e5 + squeeze * (lengths - 0.19))[400:]
    lost = (found[1:] + found[:-1]) / 2 @ np.diff(lengths[400:])
    assert lost == pytest.approx(4 * (0.006 - PRESLIDING * 0.2), rel=1e-3)


@pytest.mark.parametrize(("share", "outcome"), [(0.001, "buckles"), (0.1, "stays")])
def test_enough_friction_holds_a_chain_that_is_still_called_unstable(share, outcome):
    overrides = {"muscle_types.thin.hysteresis": share}
    found = analyse_stability("chain", {"tri": 4e5}, simulate=True, overrides=overrides)
    assert (found.stable, found.simulation.outcome) == (False, outcome)


def test_a_swinging_link_loses_the_energy_that_its_muscles_friction_takes():
    pair = {
        "name": "a",
        "type": "m",
        "joints": [1, 1],
        "offset": 0.02,
        "e0": 0.025,
        "e1": 0.025,
        "pressure": 3e5,
    }
    chain = {"links": [0.1, 0.1], "link_mass": 1.0, "joint_damping": 0.0}

    def swing(share):
        given = {"muscle_types.m": KIND | {"hysteresis": share}, "chain": chain, "pairs": [pair]}
        simulator = Simulator(load_robot("chain", given))
        simulator.place(angles=np.array([0.2]))
        angles = []
        for _ in range(300):
            simulator.step(round(0.01 / simulator.dt))
            angles.append(simulator.scene.angles[0])
        return np.ptp(angles[-100:]) / 2

    assert swing(0.0) == pytest.approx(0.2, rel=0.05)
    # What is left is the swing within which the braids stick.
    assert swing(0.05) == pytest.approx(PRESLIDING * 0.05 / 0.02, rel=0.2)
