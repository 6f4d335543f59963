"""The stops that only a gate in a process of its own has, on a bellows whose readings follow its commands."""

import numpy as np
import pytest
from test.core.control.safety.conftest import robot_named

from bathypod.base.errors import InputError
from bathypod.base.problems import Problem
from bathypod.control.monitor import Level
from bathypod.control.safety.gate import State
from bathypod.control.safety.liveness import GateFollower, Pulse
from bathypod.control.safety.supervisor import StoredLatch, Supervisor
from bathypod.devices.signals import CONTROL_PERIOD, Commands, Sensors

TIMEOUT = 0.15


class Rig:
    def __init__(self, *overrides, **options):
        robot = robot_named("bellows", ("valves.fill_lag=30 ms", "valves.vent_lag=40 ms", *overrides))
        self.complaints, self.time, self.pressures = [], 0.0, np.zeros(3)
        self.supervisor = Supervisor(robot, self.complaints.append, **options)
        self.gate = self.supervisor.gate

    def run(self, seconds, each_tick=lambda: None, link=None):
        for _ in range(round(seconds / CONTROL_PERIOD)):
            self.time += CONTROL_PERIOD
            each_tick()
            sensors = Sensors(self.time, np.empty(0), bellows_pressures=self.pressures)
            sent = self.supervisor.update(sensors, Commands(bellows_pressures=np.full(3, 1e5)), link)
            self.pressures = self.pressures if sent.bellows_pressures is None else sent.bellows_pressures
        return self

    def start(self, each_tick=lambda: None):
        self.run(0.02, each_tick)
        assert self.supervisor.arm() is None
        assert self.run(0.2, each_tick).pressures == pytest.approx(1e5)
        return self


@pytest.mark.parametrize(("last_words", "delay"), [((), 0.5), ((False, True), 0.0)])
def test_a_deadman_stops_it_after_its_period_and_at_once_on_the_shortest_release(last_words, delay):
    rig = Rig("safety.deadman=0.5").run(0.02)
    assert rig.supervisor.arm().code == "deadman"
    let_go = rig.start(lambda: rig.supervisor.deadman.hear(True)).time
    for held in last_words:
        rig.supervisor.deadman.hear(held)
    assert rig.run(0.6).gate.fault.code == "deadman"
    assert rig.gate.stopped_at - let_go == pytest.approx(delay + 0.005, abs=0.006)
    assert rig.pressures == pytest.approx(1e5)


def test_the_emergency_stop_holds_the_next_gate_at_its_address_alone_until_it_is_reset(tmp_path):
    def rig(domain=3, namespace="/hardware", rehearsal=False):
        return Rig(latch=StoredLatch(tmp_path, domain, namespace, rehearsal)).run(0.02)

    rig().supervisor.estop()
    assert not any(each.gate.fault for each in (rig(4), rig(3, "/left/hardware"), rig(rehearsal=True)))
    second = rig()
    assert (second.gate.fault.code, second.supervisor.arm().code) == ("emergency_stop", "latched")
    assert second.supervisor.reset(button_is_connected=False) is None
    assert rig().gate.fault is None


def test_a_disk_that_fails_keeps_a_gate_from_starting_but_not_from_stopping(tmp_path):
    folder = tmp_path / "latches"
    folder.mkdir()
    rig = Rig(latch=StoredLatch(folder, 0, "/hardware", False)).start()
    folder.rmdir()
    folder.write_text("This is no folder.")
    rig.supervisor.estop()
    assert rig.gate.state is State.HOLDING
    assert len(rig.complaints) == 1
    with pytest.raises(InputError, match="could not be remembered"):
        StoredLatch(folder, 0, "/hardware", False)


@pytest.mark.parametrize("unplugged", [False, True])
def test_a_pressed_button_refuses_the_reset_until_it_is_released_or_gone(unplugged):
    supervisor = Rig().start().supervisor
    supervisor.hear_button(True)
    assert supervisor.reset(button_is_connected=True).code == "button_pressed"
    if not unplugged:
        supervisor.hear_button(False)
    assert supervisor.gate.fault.code == "emergency_stop"
    assert supervisor.reset(button_is_connected=not unplugged) is None
    assert (supervisor.gate.fault, supervisor.gate.state) == (None, State.HOLDING)


def test_a_silent_observer_stops_it_after_the_timeout_and_a_silent_recorder_is_only_a_warning():
    rig = Rig(observers=["bellows_estimator"])
    supervisor = rig.supervisor
    silent_from = rig.start(lambda: supervisor.pulses["bellows_estimator"].beat(rig.time)).time
    supervisor.recorder = Pulse(0.1, heard_at=0.0)
    assert str(supervisor.report(rig.time)).startswith("active: the recorder is silent")
    assert rig.run(0.3).gate.fault == "bellows_estimator is silent"
    assert rig.gate.stopped_at - silent_from == pytest.approx(TIMEOUT + 0.005, abs=0.006)


def test_a_second_gate_is_named_before_what_follows_from_it_and_is_forgotten_once_it_has_gone():
    rig = Rig().start()
    rig.supervisor.rival.beat(rig.time)
    assert rig.run(0.01, link=Problem("stale_sensor", "it is stale")).gate.fault.code == "second_gate"
    assert rig.run(2.4).gate.problem.code == "second_gate"
    assert rig.run(0.2).gate.problem is None


def test_on_its_way_out_it_vents_and_cannot_be_armed_but_under_the_emergency_stop_it_moves_nothing():
    rig, stopped = Rig().start(), Rig().start()
    assert not rig.supervisor.leave()
    assert rig.run(2.0).supervisor.leave()
    assert (rig.gate.state, rig.supervisor.arm().code) == (State.DISARMED, "shutting_down")
    assert not rig.pressures.any()
    stopped.supervisor.estop()
    assert stopped.supervisor.leave()
    assert stopped.run(0.5).pressures == pytest.approx(1e5)


def test_a_controller_halts_for_a_gate_that_is_unarmed_silent_or_was_stopped_between_two_ticks():
    gate = GateFollower(TIMEOUT, real=True, lockstep=False)
    assert gate.has_stopped(0.0)
    gate.hear("active", 1.0)
    assert (gate.has_stopped(1.1), gate.has_stopped(1.2)) == (False, True)
    for state in ("holding", "active"):
        gate.hear(state, 2.0)
    assert (gate.has_stopped(2.0), gate.has_stopped(2.0)) == (True, False)
    simulated = GateFollower(TIMEOUT, real=False, lockstep=True)
    assert not simulated.has_stopped(0.0)
    simulated.hear("active", 0.0)
    assert not simulated.has_stopped(100.0)


@pytest.mark.parametrize(
    ("state", "beats", "stays"),
    [("venting", True, np.inf), ("venting", False, 2.0), ("disarmed", True, 0.1), ("holding", True, 2.0)],
)
def test_a_driver_outlasts_a_gate_that_vents_but_not_one_that_is_dead_or_holds(state, beats, stays):
    gate = GateFollower(TIMEOUT, real=True, lockstep=False)
    gate.hear(state, 0.0)
    for now in np.arange(0, 5, 0.03):
        if beats:
            gate.pulse.beat(now)
        assert gate.has_finished(now) == (now > stays)


def test_a_dead_gate_is_reported_each_second_but_not_by_a_process_that_itself_stood_still():
    gate = GateFollower(TIMEOUT, real=True, lockstep=False)
    gate.hear("active", 0.0)
    reports = {now: status[0] for now in np.arange(0, 2, 0.04) if (status := gate.watch(now))}
    assert list(reports) == pytest.approx([0.16, 1.18], abs=0.03)
    assert set(reports.values()) == {Level.ERROR}
    gate.pulse.beat(2.0)
    assert gate.watch(2.0) == (Level.OK, "running")
    assert gate.watch(3.0) is None
