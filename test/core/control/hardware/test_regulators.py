"""Expected values are worked by hand: a metre of sea water is 1025 * 9.81 = 10 055 Pa."""

import json
import math

import numpy as np
import pytest

from bathypod.base.errors import InputError
from bathypod.control.hardware.channel_map import ChannelMap, to_registers
from bathypod.control.hardware.regulator_bank import RegulatorBank
from bathypod.devices.signals import Commands
from bathypod.robot.description import load_robot

A, B, C = "bellows_a", "bellows_b", "bellows_c"
VOLTS = {"scale": "2 bar/V", "range": [0, 10]}
COUNTS = {"scale": "100 Pa/count", "range": [0, 20000]}
MODBUS = {"host": "127.0.0.1", "command_register": 0, "reading_register": 0}


def wired(**changes):
    section = {"order": [C, None, A, B], "reference": "water", "command": VOLTS} | changes
    return load_robot("bellows", [f"hardware.regulators={json.dumps(section)}"])


@pytest.mark.parametrize(("reference", "head"), [("water", 0), ("air", 20_110.5), ("vacuum", 121_435.5)])
def test_order_scale_and_reference_apply_both_ways(reference, head):
    channels = ChannelMap(wired(reference=reference, depth="2 m"))
    volts = [(3e5 + head) / 2e5, 0.0, (1e5 + head) / 2e5, (2e5 + head) / 2e5]
    assert channels.signals(np.array([1e5, 2e5, 3e5]), channels.ambient) == pytest.approx(volts)
    assert channels.pressures(volts, channels.ambient) == pytest.approx([1e5, 2e5, 3e5])


def test_one_regulator_may_differ_and_a_broken_current_loop_is_no_pressure():
    loop = {"scale": "1 bar/mA", "offset": "-4 bar", "range": [4, 20]}
    channels = ChannelMap(wired(order=[A, B, {"name": C, "reading": loop}]))
    assert channels.signals(np.full(3, 1e5), channels.ambient).tolist() == [0.5] * 3
    assert channels.pressures([1, 1, 6], channels.ambient).tolist() == [2e5] * 3
    assert math.isnan(channels.pressures([1, 1, 0], channels.ambient)[2])
    with pytest.raises(InputError, match="should be 3 values"):
        channels.pressures([1, 1], channels.ambient)


def test_registers_are_rounded_and_signed_only_where_the_range_is():
    signed, unsigned = {"scale": "100 Pa", "range": [-1000, 20000]}, {"scale": "30 Pa", "range": [0, 60000]}
    channels = ChannelMap(
        wired(order=[A, B, {"name": C, "command": unsigned}], command=signed, modbus=MODBUS)
    )
    assert to_registers(np.array([-2.0, 1.6, 40000.0])) == [65534, 2, 40000]
    assert channels.from_registers([65534, 2, 40000]).tolist() == [-2, 2, 40000]


def test_a_count_under_zero_is_a_pressure_and_a_count_far_off_is_a_broken_wire():
    channels = ChannelMap(wired(order=[A, B, C], command=COUNTS, modbus=MODBUS))
    read = channels.pressures(channels.from_registers([65535, 65536 - 1001, 21001]), channels.ambient)
    assert read == pytest.approx([-100, math.nan, math.nan], nan_ok=True)
    wide = ChannelMap(wired(order=[A, B, C], command={"scale": "30 Pa", "range": [0, 65535]}, modbus=MODBUS))
    assert wide.from_registers([65535, 40000, 0]).tolist() == [65535, 40000, 0]


def test_constants_go_out_in_their_places_and_their_readings_are_ignored():
    channels = ChannelMap(
        wired(order=["0x040F", A, {"constant": -2}, B, None, C], command=COUNTS, modbus=MODBUS)
    )
    sent = to_registers(channels.signals(np.array([1e5, 2e5, 3e5]), channels.ambient))
    assert sent == [1039, 1000, 65534, 2000, 0, 3000]
    read = channels.from_registers([50000, 1, 50000, 2, 50000, 3])
    assert channels.pressures(read, channels.ambient).tolist() == [100, 200, 300]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"order": [A, B, {"name": C, "constant": 1}]}, "order.2: should have a name, or else a constant"),
        ({"order": [A, B, C, {}]}, "order.3: should have a name"),
        ({"order": [A, B, C, 1.5], "command": COUNTS, "modbus": MODBUS}, "whole number"),
        ({"order": [A, B, C, 65536], "command": COUNTS, "modbus": MODBUS}, "whole number"),
        ({"order": [A, B]}, "order: it lacks bellows_c"),
        ({"order": [A, B, C, A]}, "'bellows_a' is listed twice"),
        ({"order": [A, B, "bellow_c"]}, "did you mean 'bellows_c'"),
        ({"reference": "air"}, "depth: is missing"),
        ({"reference": "air", "depth": "-2 m"}, "down from the surface"),
        ({"reference": "air", "depth": "60 m"}, "1500 kPa in bellows_a is a command of 10.5"),
        ({"command": VOLTS | {"scale": 2}}, "forgotten unit"),
        ({"command": VOLTS | {"offset": -1.5}}, "forgotten unit"),
        ({"command": VOLTS | {"scale": 0}}, "cannot be zero"),
        ({"command": VOLTS | {"scale": "2 V/bar"}}, "wrong dimension"),
        ({"command": VOLTS | {"range": [10, 0]}}, "least value to the greatest"),
        ({"modbus": MODBUS}, "in counts"),
        ({"command": COUNTS | {"range": [0, 70000]}, "modbus": MODBUS}, "0 to 65535"),
        ({"command": COUNTS, "modbus": MODBUS | {"reading_table": "holding"}}, "overlap"),
    ],
)
def test_wiring_that_cannot_be_right_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        ChannelMap(wired(**changes))


def filled_bank():
    """It has ramped three bellows to 10 bar, which is 5 V, and last read them at time 0."""
    bank = RegulatorBank(wired())
    for volts in np.linspace(0, 5, 11):
        bank.take_readings([volts, 0, volts, volts], 0.0)
        bank.take_commands(Commands(bellows_pressures=np.full(3, 2e5 * volts)))
        assert bank.signals(0.0).tolist() == [volts, 0, volts, volts]
    return bank


def test_the_bank_sends_nothing_until_a_command_agrees_with_what_it_reads():
    bank = RegulatorBank(wired())
    bank.take_readings([0, 0, 0, 0], 0.0)
    assert bank.signals(0.0) is None
    bank.take_commands(Commands(bellows_pressures=np.full(3, 1e6)))
    assert bank.signals(0.0) is None
    assert "reads 0 kPa, too far from its command of 1000 kPa" in bank.disagreement()
    bank.take_readings([5, 0, 5, 5], 0.01)
    bank.take_commands(Commands(bellows_pressures=np.array([0.0, np.nan, 0.0])))
    assert bank.signals(0.01).tolist() == [5, 0, 5, 5]


@pytest.mark.parametrize("reading", [None, [-2, 0, -2, -2]], ids=["silent", "every wire broken"])
def test_the_bank_stops_commanding_at_the_timeout_and_goes_on_if_the_device_has_held(reading):
    bank = filled_bank()
    if reading:
        bank.take_readings(reading, 0.1)
    assert bank.signals(0.14) is not None
    assert bank.signals(0.16) is None
    bank.take_readings([5, 0, 5, 5], 3.0)
    assert bank.signals(3.0).tolist() == [5, 0, 5, 5]


@pytest.mark.parametrize(
    "readings",
    [[(2.0, 3.0)], [(0.01, 0.0)], [(tick / 100, 5 * 0.8**tick) for tick in range(1, 7)]],
    ids=["after a silence", "between two readings", "as it vents"],
)
def test_a_device_that_has_restarted_is_filled_only_by_a_new_ramp(readings):
    bank = filled_bank()
    for now, volts in readings:
        bank.take_readings([volts, 0, volts, volts], now)
    assert bank.signals(now) is None
    bank.take_commands(Commands(bellows_pressures=np.full(3, 2e5 * volts)))
    assert bank.signals(now) == pytest.approx([volts, 0, volts, volts])


@pytest.mark.parametrize("volts", [0, -2], ids=["burst", "broken wire"])
def test_one_failed_channel_leaves_the_gate_its_hold_on_the_others(volts):
    bank = filled_bank()
    bank.take_readings([volts, 0, 5, 5], 0.01)
    bank.take_commands(Commands(bellows_pressures=np.array([4e5, 4e5, 0.0])))
    assert bank.signals(0.01).tolist() == [0, 0, 2, 2]


def test_the_bank_follows_a_depth_sensor_and_distrusts_a_wrong_one():
    bank = RegulatorBank(wired(reference="air", depth="sensor"))
    assert np.isnan(bank.take_readings([1, 0, 1, 1], 0.0).bellows_pressures).all()
    for wrong in (1013.25, math.nan):
        with pytest.raises(InputError, match="absolute and in pascals"):
            bank.take_ambient(wrong, 0.0)
    bank.take_ambient(101_325 + 1e5, 0.0)
    assert bank.take_readings([1, 0, 1, 1], 0.0).bellows_pressures == pytest.approx(1e5)
    bank.take_commands(Commands(bellows_pressures=np.full(3, 1e5)))
    assert bank.signals(0.0) is not None
    with pytest.raises(InputError, match="jumps"):
        bank.take_ambient(9e5, 0.01)
    bank.take_ambient(101_325 + 1.02e5, 0.1)
    for now in (0.1, 0.2, 0.3):
        sensors = bank.take_readings([1, 0, 1, 1], now)
    assert np.isnan(sensors.bellows_pressures).all()
    assert bank.signals(0.3) == pytest.approx([1.01, 0, 1.01, 1.01])
