import math

import numpy as np
import pytest

from bathypod.base.errors import InputError
from bathypod.control.safety.gate import SafetyGate, State
from bathypod.control.samples import Samples, lost_share
from bathypod.control.sensor_merger import SensorMerger
from bathypod.devices.signals import Commands
from bathypod.robot.description import load_robot

NAMES = ["hip", "knee", "neck"]


@pytest.fixture
def latest():
    return Samples("joint_states", timeout=0.15)


def test_senders_with_their_own_clocks_merge_by_name(latest):
    latest.take(10**18, ["wheel", "knee", "hip"], [9.0, 2.0, 1.0], now=0.0)
    latest.take(5, ["neck"], [3.0], now=0.01)
    assert latest.newest(NAMES, 0.02) == [1.0, 2.0, 3.0]
    latest.take(4, ["neck"], [3.5], now=0.1)  # Its clock was set back.
    assert latest.newest(NAMES, 0.2) == pytest.approx([math.nan, math.nan, 3.5], nan_ok=True)
    assert latest.staleness(NAMES, 0.2) == "joint_states is stale: no finite value for hip, knee"
    assert latest.staleness(["neck"], 0.2) is None


def test_no_stamp_is_always_news_and_a_repeated_stamp_never_is(latest):
    for now in np.arange(0, 0.3, 0.01):
        latest.take(None, ["hip"], [now], now)
        latest.take(7, ["knee"], [now], now)
    assert latest.staleness(["hip"], 0.3) is None
    assert "repeats one stamp for knee" in latest.staleness(["knee"], 0.3)
    assert "never had" in latest.staleness(["neck"], 0.3)


@pytest.mark.parametrize("bad", [math.nan, math.inf, -1e300])
def test_a_bad_value_is_seen_once_if_it_is_from_the_sender_that_measures_the_joint(latest, bad):
    latest.take(1, ["hip"], [1.0], 0.0)
    latest.take(1, ["hip", "knee"], [bad, 2.0], 0.0)
    assert latest.newest(NAMES, 0.0)[:2] == [1.0, 2.0]
    latest.take(2, ["hip"], [bad], 0.001)
    latest.take(3, ["hip"], [1.5], 0.002)
    assert math.isnan(latest.newest(NAMES, 0.01)[0])
    assert latest.newest(NAMES, 0.02)[0] == 1.5


def test_values_that_cannot_be_matched_to_names_are_refused_and_no_values_are_ordinary(latest):
    latest.take(1, ["hip"], [], 0.0)
    with pytest.raises(InputError, match="no names"):
        latest.take(1, [], [1.0, 2.0, 3.0], 0.0)
    with pytest.raises(InputError, match="fewer values than names"):
        latest.take(1, ["hip", "knee"], [1.0], 0.0)
    assert np.isnan(latest.newest(NAMES, 0.0)).all()


def test_a_rig_without_encoders_needs_only_its_pressures():
    rig = load_robot("chain", ["controller.chains.chain.feedback=false"])
    merger = SensorMerger(rig)
    assert "muscles/pressures" in merger.staleness(0.0)
    merger.samples["muscle_pressures"].take(None, rig.muscles.channel_names, [0.0] * 8, 0.0)
    assert merger.staleness(0.0) is None


@pytest.mark.parametrize("rate", [20, 100, 1000])
@pytest.mark.parametrize(
    ("failure", "cause"), [("silent", "lf_hip"), ("frozen", "one stamp"), ("imu", "imu/data")]
)
def test_from_the_last_sound_message_to_the_safe_stop_takes_under_a_fifth_of_a_second(rate, failure, cause):
    robot = load_robot("motor")
    merger, gate = SensorMerger(robot), SafetyGate(robot, arms_itself=True)
    for millisecond in range(1, 1000):
        now, sound = millisecond / 1000, millisecond <= 500
        if millisecond % (1000 // rate) == 0:
            if sound or failure != "silent":
                stamp = min(millisecond, 500) if failure == "frozen" else millisecond
                merger.samples["positions"].take(stamp, robot.joint_names, robot.stand, now)
            if sound or failure != "imu":
                merger.samples["orientation"].take(millisecond, "xyzw", [0.0, 0.0, 0.0, 1.0], now)
        if millisecond % 10 == 7:
            gate.update(merger.read(now), Commands(robot.stand.copy()), merger.staleness(now))
        if gate.state is State.HOLDING:
            break
    assert 0.15 < now - 0.5 <= 0.16
    assert cause in gate.fault


def first_loss(period, dropout, jitter=0.0, duration=600.0):
    """When a stream is first said to lose too much, in seconds after its dropouts begin."""
    merger, random = SensorMerger(robot := load_robot("motor")), np.random.default_rng(0)
    for time in np.arange(-1.0, duration, period):
        if time < 0 or random.random() >= dropout:
            stamp = 100 + time + jitter * random.uniform(-1, 1)
            merger.samples["positions"].take(stamp, robot.joint_names, robot.stand, time)
        if problem := merger.losses():
            assert "ticks are lost on joint_states" in problem
            return time
    return math.inf


@pytest.mark.parametrize("jitter", [0.0, 0.002])
def test_a_stream_that_loses_a_third_is_named_within_two_seconds(jitter):
    assert 0 < first_loss(0.01, 1 / 3, jitter) < 2


@pytest.mark.parametrize(
    ("period", "dropout", "jitter"),
    [(0.01, 0.05, 0.004), (0.05, 0, 0.02), (0.002, 0.5, 0), (1 / 70, 0, 0.008), (1 / 70, 0, 0.004)],
)
def test_a_slow_fast_or_unsteady_stream_is_not(period, dropout, jitter):
    assert first_loss(period, dropout, jitter, duration=10_000 * period) == math.inf


@pytest.mark.parametrize("gaps", [[0.0001, 0.0399], [0.01, 0.03], [0.001, 0.001, 0.058]])
def test_nor_is_one_that_comes_at_50_hz_in_bursts(latest, gaps):
    for time in np.cumsum(gaps * 300):
        latest.take(None, ["hip"], [0.0], time)
        assert latest.losses(["hip"], 0.2) is None


@pytest.mark.parametrize(("gaps", "share"), [([0.01, 0.02], 1 / 3), ([0.016, 0.004], 0.0), ([0.05], 0.8)])
def test_the_running_mean_settles_at_the_share_that_is_lost_and_jitter_loses_nothing(gaps, share):
    lost = 0.0
    for gap in gaps * 1000:
        lost = lost_share(lost, gap)
    assert lost == pytest.approx(share, abs=0.01)
