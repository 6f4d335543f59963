"""The safety gate of a rig that is being commissioned, and so cannot yet be trusted to be wired as its file says."""

import numpy as np

from bathypod.base.problems import Problem
from bathypod.base.records import Array, Mask
from bathypod.base.stages import run_once
from bathypod.control.safety.gate import SafetyGate, State, venting_limit
from bathypod.devices.bus import BELLOWS, MUSCLES, POSITIONS
from bathypod.devices.signals import credible_angles
from bathypod.robot.description import Robot

_OVERSHOOT = 0.2
"""A pressure that is this share of its rating over its ceiling is too high."""
_SKIPPED = {State.PRESSURISING: State.ACTIVE, State.LOWERING: State.VENTING}


class FirstAirGate(SafetyGate):
    """It checks the readings, the requests and the ticks as in a run, but keeps each channel under a low ceiling.

    It does not stop for a channel or a joint that fails to follow, since those are what commissioning seeks. Nor has
    it a muscle controller, which would trust the wiring. So it takes up no posture, and vents in a fixed order.
    """

    _has_controller = False

    def __init__(self, robot: Robot, ceilings: Array, harmful: Mask) -> None:
        """The `harmful` channels take margin from their chains, and are vented first."""
        super().__init__(robot)
        sensors, bounds = self._bus.sensors, self._checks.bounds
        self._ceilings, self._harmful, self._lags = ceilings, harmful, robot.valves.slowest_vent
        self._most = ceilings + _OVERSHOOT * robot.valves.specs["rating"]
        places = np.r_[sensors.places("muscle_pressures"), sensors.places("bellows_pressures")]
        bounds["most"][np.isin(bounds["place"], places)] = self._most
        bounds["waived"] = True  # It is given only the pressures and the angles.
        self._bus.requests.given[[POSITIONS, MUSCLES, BELLOWS]] = True
        self._left, self._vented_from = np.zeros((2, len(ceilings)))
        """The pressure that is left in each channel as it vents, and its command before that."""

    def screen(self, time: float, pressures: Array, angles: Array, requests: Array) -> Array | None:
        """Run one tick, and return the pressures to command, or None if nothing is to be sent."""
        bus = self._bus
        bus.sensors.values[0], bus.sensors.pressures[:], bus.sensors.positions[:] = time, pressures, angles
        np.copyto(bus.requests.positions, angles, where=np.isfinite(angles))
        np.minimum(requests, self._ceilings, out=bus.requests.pressures)
        self._outputs.forget_failures()
        run_once(self.stages)
        return bus.commands.pressures if self._outputs.in_charge else None

    @property
    def suspects(self) -> list[str]:
        """The channels and the joints whose readings it would stop for."""
        robot, sensors = self._robot, self._bus.sensors
        channels = ~(np.abs(sensors.pressures) <= self._most)
        least, most = credible_angles(robot)
        joints = ~((least <= sensors.positions) & (sensors.positions <= most))
        return np.array([*robot.valve_names, *robot.joint_names])[np.r_[channels, joints]].tolist()

    def disarm(self) -> Problem | None:
        """Vent from the last commands, since a reading may be wrong. A rig that was found pressurised has none."""
        if self.state is State.VENTING:
            return None
        commands = self._bus.commands.pressures
        last = commands.copy() if self._outputs.in_charge else None
        refusal = super().disarm()
        self._left[:] = self._vented_from[:] = commands[:] = commands if last is None else last
        return refusal

    @property
    def unvented(self) -> Mask:
        """The channels that keep their pressure, though it has commanded zero."""
        is_full = self._left > self._robot.settings.monitor.vented_pressure
        return is_full & (self._bus.commands.pressures == 0)

    def _move(self, dt: float) -> None:
        """Vent. A channel with no reading is taken to empty as the slowest valve would."""
        commands, valves = self._bus.commands.pressures, self._outputs.valves
        self._elapsed += dt
        self._left += (commands - self._left) * dt / (dt + self._lags)
        np.copyto(self._left, valves.measured, where=np.isfinite(valves.measured))
        is_busy = (commands > 0) | self.unvented
        venting = self._harmful if (is_busy & self._harmful).any() else True
        fall = venting * self._vented_from * dt / self._robot.settings.controller.ramp_time
        np.maximum(commands - fall, 0.0, out=commands)
        if not is_busy.any() and self._elapsed > self._robot.settings.safety.timeout:
            self._let_go()
        elif self._elapsed > venting_limit(self._robot):
            self._stop(valves.fullest())

    def _enter(self, state: State) -> None:
        super()._enter(_SKIPPED.get(state, state))
