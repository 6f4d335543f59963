"""The motors, valves and sensors: the simulator's, and what the controllers expect of real ones."""

import re
from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from bathypod.base.quantities import (
    ActuatorPressure,
    Angle,
    AngularDamping,
    AngularSpeed,
    AngularStiffness,
    Duration,
    Force,
    Length,
    Number,
    Pressure,
    Speed,
    Volume,
    in_unit,
)
from bathypod.settings.section import Conflicts, Section


class MotorGains(Section):
    """A motor gives the torque stiffness (target - angle) - damping rate, within the URDF's effort limit."""

    stiffness: AngularStiffness = Field(gt=0)
    """The proportional gain."""
    damping: AngularDamping = Field(ge=0)
    """The derivative gain."""


class MotorSettings(MotorGains):
    """Every joint has a motor."""

    joints: dict[str, MotorGains] = Field(default_factory=dict)
    """Other gains for single joints."""


PressureRate = Annotated[float, in_unit("Pa/s")]
Flow = Annotated[float, in_unit("m^3/s")]
Conductance = Annotated[float, in_unit("m^3/s/Pa")]

USUAL_NOMINAL_FLOW = 350 / 60_000
_SIZES = {"nominal_flow", "conductance", "vent_conductance", "fill_rate", "vent_rate"}
_SOLENOID_KEYS = ("switching_time", "least_pulse", "rated_cycles")
_AIR_KEYS = (*sorted(_SIZES), "critical_ratio", "supply_flow", "receiver", "tank")
_WATER_KEYS = ("kv", "vent_kv", "droop", "cushion", "bulk_modulus", "trapped_air", "relief")
_WATER_SUPPLY_KEYS = ("pump", "accumulator", "battery")
_STIFFEST = 2e8
_MOST_WATER = 0.01
"""m^3/s, or 600 L/min. A number that is over this has lost its unit."""
_MOST_FLOW = 0.5
"""m^3/s, or 30 000 L/min. A number that is over this has lost its unit."""
_FREE_AIR = re.compile(
    r"(?P<number>\d+\.?\d*) ?(?:(?P<normal>nl|scf)|cf|cu(?:bic)?[._ ]*f[eot]+\.?|f[eot]+(?:(?:\^|\*\*)?3|³))",
    re.IGNORECASE,
)
_MOST_CUBIC_FEET = 1.0
"""The largest diving cylinders hold 0.7 of water, and the smallest are sold as 1.1 of free air."""


class Hose(Section):
    """A hose leads from a valve to its muscles."""

    length: Length = Field(0.5, ge=0, le=300)
    """The hose's length. 0 takes the hose away."""
    bore: Length = Field(0.004, ge=2e-4, le=0.05)
    """The hose's inner diameter. For water it is by default [sized for its channel](water.md#valves-and-hoses)."""


class Tank(Section):
    """The robot grows lighter as the air is used. Its mass includes a full tank's air, unless a part `holds_air`."""

    volume: Volume = Field(gt=0, le=1)
    """The water that it would hold, and not the free air by which some cylinders are sold."""
    pressure: ActuatorPressure = Field(gt=0, le=1e8)
    """The pressure at the start, as its gauge reads."""
    reserve: ActuatorPressure = Field(0.0, ge=0)
    """The pressure at which the gate lies the robot down. It does so sooner if lying down needs more."""

    @field_validator("volume", mode="before")
    @classmethod
    def _not_free_air(cls, given: Any) -> Any:
        """Refuses free air. To convert that would take the cylinder's rated pressure, which the file does not give."""
        sold = _FREE_AIR.fullmatch(str(given))
        if sold and (sold["normal"] or float(sold["number"]) > _MOST_CUBIC_FEET):
            raise ValueError(
                f"{given} is the free air by which the cylinder is sold. Give the water that it would hold, "
                "from its data sheet: at 3000 psi, that is 1 L for each 7 ft3, or for each 185 Nl"
            )
        return given


class Pump(Section):
    """A pump draws from the water around the robot, and feeds the valves at `supply`."""

    curve: tuple[tuple[ActuatorPressure, Flow], ...] | None = Field(None, min_length=2, max_length=100)
    """Pairs of a pressure and the flow at full speed, by rising pressure, as in `[[0 bar, 60 L/min], [9 bar, 0]]`. The
    pump gives no more than the last pressure. With no curve, its flow has no limit."""
    drive: Literal["variable", "fixed"] = "variable"
    """A `variable` drive slows the pump to hold `supply`. A `fixed` one runs at full speed, and a relief valve that is
    set to `supply` spills what the valves do not take."""
    efficiency: Number = Field(0.6, gt=0, le=1)
    """Pressure times flow, over the electric power that the pump and its motor take."""

    def conflicts(self) -> Conflicts:
        if not self.curve:
            if self.drive == "fixed":
                yield "curve", "is missing; a fixed drive needs it"
            return
        if not all(0 <= low < high and more >= less for (low, more), (high, less) in pairwise(self.curve)):
            yield "curve", "its pressures must rise from zero or more, and its flows must not"
        if not (0 < self.curve[0][1] <= _MOST_WATER and self.curve[-1][1] >= 0):
            yield "curve", "its flows must be from 0 to 600 L/min; a bare number is in SI units"


class Accumulator(Section):
    """An accumulator stores water between the pump and the valves, for the peaks of flow."""

    kind: Literal["gas", "spring"] = "gas"
    """A sealed `gas` grows stiffer with depth, and then gives little water. A `spring` has the sea behind it."""
    volume: Volume = Field(gt=0, le=0.2)
    """That of the gas when it holds no water, or the water that a spring holds at `supply`."""
    precharge: ActuatorPressure | None = Field(None, gt=0)
    """The pressure at which it is empty, by default 60 % of `supply` at the start's depth. Give that of a gas as a
    gauge in air reads it."""


class Battery(Section):
    """A battery feeds the pump. Put its mass in the URDF, or under `parts`."""

    energy: Annotated[float, in_unit("J")] = Field(ge=3600, le=1e10)
    """What it holds at the start, as in `500 Wh`."""
    other_power: Annotated[float, in_unit("W")] = Field(0.0, ge=0, le=1e5)
    """What the valves' coils, the computer and all else take from it."""
    reserve: Number = Field(0.1, ge=0, lt=1)
    """The share that is left when the gate lies the robot down. It does so sooner if lying down needs more."""


class Valve(Section):
    """A valve holds a pressure over that of the water, as far as its supply and its bore allow."""

    kind: Literal["regulator", "solenoid"] = "regulator"
    """One of [the kinds of valve](sensors.md#valves)."""
    fill_lag: Duration = Field(0.03, ge=0.001, le=10)
    """The time constant of a small rise. For solenoids it is the one that their loop is set to give."""
    vent_lag: Duration = Field(0.04, ge=0.001, le=10)
    """The time constant of a small fall."""
    deadband: Pressure = Field(0.0, ge=0)
    """It stays shut while the pressure is within this of its command. A command of zero always vents."""
    nominal_flow: Flow | None = Field(None, gt=0, le=_MOST_FLOW)
    """The flow from 6 to 5 bar, as a catalogue gives it. By default a regulator has 350 L/min, and a solenoid is
    [sized for its channel](muscles.md#solenoids)."""
    conductance: Conductance | None = Field(None, gt=0, le=_MOST_FLOW / 4e5)
    """ISO 6358's C, in place of `nominal_flow`, as in `1.4 L/s/bar`."""
    critical_ratio: Number = Field(0.3, ge=0, le=0.9)
    """ISO 6358's b."""
    vent_conductance: Conductance | None = Field(None, gt=0, le=_MOST_FLOW / 4e5)
    """The conductance in venting, if the valve vents through another bore than it fills."""
    fill_rate: PressureRate | None = Field(None, gt=0)
    """How fast the valve would fill its own channel, wide open and from empty. It takes the place of a flow."""
    vent_rate: PressureRate | None = Field(None, gt=0)
    """How fast the valve would vent its channel, from the supply's pressure into the air."""
    hose: Hose = Hose()
    """The hose, which adds volume, friction and delay."""
    switching_time: Duration = Field(0.002, ge=0, le=0.2)
    """How long a solenoid takes to open, or to shut, once its current is switched."""
    least_pulse: Duration = Field(0.002, ge=1e-4, le=0.2)
    """The shortest pulse of current that opens a solenoid fully."""
    rated_cycles: Number = Field(1e8, ge=1, le=1e12)
    """How often a solenoid can open and shut in its life."""
    kv: Flow | None = Field(None, gt=0, le=_MOST_WATER)
    """For water, in place of `nominal_flow`: the flow at a drop of 1 bar, as in `1.2 m^3/h`. By default it is
    [sized for its channel](water.md#valves-and-hoses)."""
    vent_kv: Flow | None = Field(None, gt=0, le=_MOST_WATER)
    """The same in venting, if that differs."""
    droop: Pressure = Field(3e4, gt=0, le=1e7)
    """By how much a regulator of water misses its command while it passes the flow `kv`."""
    cushion: Annotated[float, in_unit("m^3/Pa")] | None = Field(None, gt=0, le=1e-7)
    """The water that a pulsation damper at a channel's solenoids takes up for each pascal, as in `10 mL/bar`. By
    default it keeps a least pulse to 3 % of the rating."""
    bulk_modulus: Pressure = Field(3e7, ge=1e6)
    """The rise of pressure in a shut channel of water, over the share by which it is squeezed. Its tube, braid and
    hose give far more than the water does."""
    trapped_air: Number = Field(0.0, ge=0, le=0.5)
    """The share of a channel of water that is air, at the surface and with no pressure."""
    relief: ActuatorPressure | None = Field(None, gt=0)
    """The pressure at which a relief valve at the muscles opens, in a channel of water. By default it is 5 % over the
    channel's rating."""

    @property
    def given_keys(self) -> set[str]:
        """The keys that the file gives. Any other measure of the fill valve's size counts as `nominal_flow`."""
        keys = self.model_fields_set - _SIZES
        return keys | {"nominal_flow"} if self.nominal_flow or self.conductance or self.fill_rate else keys

    def conflicts(self) -> Conflicts:
        if self.bulk_modulus > _STIFFEST:
            yield (
                "bulk_modulus",
                "is over 200 MPa. Give that of the whole channel, with its tube and hose, not water's",
            )
        if self.nominal_flow and self.conductance:
            yield "conductance", "give this or nominal_flow, not both"
        if self.fill_rate and (self.nominal_flow or self.conductance):
            yield ("fill_rate", "give this or a flow, not both; `null` takes it away, and vent_rate too")

    def over(self, usual: "Valve") -> "Valve":
        """Returns `usual`, with what this gives in its place."""
        given = {key: getattr(self, key) for key in self.model_fields_set if getattr(self, key) is not None}
        unsized = dict.fromkeys(_SIZES) if self.nominal_flow or self.conductance else {}
        hose = usual.hose.model_copy(update=self.hose.model_dump(exclude_unset=True))
        return usual.model_copy(update=unsized | given | {"hose": hose})


class ValveSettings(Valve):
    """These describe the supply, and every valve that `channels` does not."""

    fluid: Literal["air", "water"] = "air"
    """What fills the muscles and the bellows: [air](muscles.md#air), or [water](water.md) from a pump."""
    supply: ActuatorPressure | None = Field(None, gt=0)
    """The supply's pressure over the air, as a compressor's gauge reads. Each 10 m of depth takes 1 bar of it. By
    default it is twice the sum of the highest rating and the water's pressure. A pump's is over the water around it,
    and by default 1 bar over the highest rating."""
    supply_flow: Flow | None = Field(None, gt=0, le=_MOST_FLOW)
    """The most that a compressor gives. With neither this nor a `tank`, the supply has no limit."""
    receiver: Volume = Field(0.005, ge=1e-4, le=100)
    """The vessel between a compressor and the valves."""
    tank: Tank | None = None
    """A cylinder on the robot, which feeds the `supply` through a regulator."""
    pump: Pump = Pump()
    """The pump, for water."""
    accumulator: Accumulator | None = None
    """An accumulator, for water."""
    battery: Battery | None = None
    """The pump's battery. With it, a walk gives the range."""
    reference: Literal["water", "air"] | None = None
    """What the regulators measure against. Against the `air`, they do not see a wave's pressure, and so pass it on to
    the muscles. By default the water, unless `hardware.regulators` has another reference and a fixed depth."""
    channels: dict[str, Valve] = Field(default_factory=dict)
    """What differs for a channel, a muscle, a pair or a group."""

    def conflicts(self) -> Conflicts:
        yield from super().conflicts()
        if self.tank and self.supply_flow:
            yield "supply_flow", "give this or a tank, not both"
        valves = {"": self} | {f"channels.{name}.": valve for name, valve in self.channels.items()}
        yield from self._fluid_conflicts(valves)
        has_solenoids = any(valve.kind == "solenoid" for valve in valves.values())
        for place, valve in valves.items():
            is_regulator = place and "kind" in valve.model_fields_set and valve.kind == "regulator"
            for key in _SOLENOID_KEYS if is_regulator or not has_solenoids else ():
                if getattr(valve, key) != Valve.model_fields[key].default:
                    yield place + key, "a regulator has no use for it; set kind: solenoid"

    def _fluid_conflicts(self, valves: dict[str, Valve]) -> Conflicts:
        if self.fluid == "air":
            unused = dict.fromkeys(_WATER_KEYS + _WATER_SUPPLY_KEYS, "is for water; set valves.fluid: water")
        else:
            advice = "is for air; take it away with `null`, and size a valve for water by kv, or its pump by pump.curve"
            unused = dict.fromkeys(_AIR_KEYS, advice)
        again = (
            ". If `design` wrote this file, design again instead, as its parts and trim depend on the fluid"
        )
        unused = {key: advice + again for key, advice in unused.items()}
        kinds = {valve.kind for valve in valves.values() if valve is self or "kind" in valve.model_fields_set}
        if "solenoid" not in kinds:
            unused.setdefault("cushion", "a regulator has no use for it; set kind: solenoid")
        if "regulator" not in kinds:
            unused.setdefault("droop", "solenoids have no use for it")
        for place, valve in valves.items():
            for key, field in type(valve).model_fields.items():
                if key in unused and getattr(valve, key) != field.default:
                    yield place + key, unused[key]


class SensorSettings(Section):
    """These say which optional [sensors](sensors.md) the robot has, and what errors the simulator gives them all."""

    velocity: bool = False
    """Whether it measures its velocity over the ground, as a Doppler log does."""
    foot_switches: bool = False
    """Whether each foot has a switch that closes on the ground. The odometry uses them, and the gate needs them."""
    switch_force: Force = Field(0.0, ge=0)
    """A simulated foot switch is closed while the ground bears more than this."""
    bellows_tip: bool = False
    """Whether a camera or a tracker measures where the bellows' tip is. The estimator needs that to feel a touch."""

    angle_noise: Angle = Field(0.0, ge=0, le=1)
    """The encoders' noise. Each noise is one standard deviation."""
    rate_noise: AngularSpeed = Field(0.0, ge=0, le=10)
    """The noise of the joints' rates and of the gyroscope."""
    orientation_noise: Angle = Field(0.0, ge=0, le=0.5)
    """The noise of the IMU's orientation."""
    velocity_noise: Speed = Field(0.0, ge=0, le=10)
    """The Doppler log's noise."""
    pressure_noise: Pressure = Field(0.0, ge=0, le=1e6)
    """The noise of the muscles' and the bellows' pressures."""
    tip_noise: Length = Field(0.0, ge=0, le=1)
    """The noise of the bellows' measured tip, along each axis."""
    delay: Duration = Field(0.0, ge=0, le=1)
    """The delay of every sensor, rounded up to whole ticks. It comes on top of the tick that a command takes."""
    dropout: Number = Field(0.0, ge=0, lt=1)
    """The share of ticks whose messages the simulator's node loses, when it runs on the wall clock."""
    seed: int = Field(0, ge=0)
    """The seed that picks the noise."""
