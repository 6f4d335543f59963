"""How a real robot's motors and pressure regulators are wired. Only robot.launch.py uses this section."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from bathypod.errors import InputError
from bathypod.quantities import ATMOSPHERE, Number, Pressure, parse_quantity
from bathypod.settings.section import KeyedError, Section

Reference = Literal["water", "air", "vacuum"]
MotorOutput = Literal["none", "trajectory", "array"]


def _pressure_with_unit(value: object) -> float:
    """A scale may be written per unit of its signal, and a negative number can forget its unit too."""
    text = re.sub(r" */ *(V|mV|mA|count)$", "", str(value))
    parse_quantity(text.lstrip("-\N{MINUS SIGN}"), "Pa")
    return parse_quantity(text, "Pa")


def _depth(value: object) -> float | str:
    return "sensor" if value == "sensor" else parse_quantity(value, "m")


class Signal(Section):
    """pressure = scale * signal + offset, for a signal in volts, counts or whatever the device takes."""

    scale: Annotated[float, BeforeValidator(_pressure_with_unit)]
    offset: Annotated[float, BeforeValidator(_pressure_with_unit)] = 0.0
    range: tuple[Number, Number]
    """The signal's least and greatest value."""

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if not self.scale:
            raise KeyedError("scale", "cannot be zero")
        if self.range[0] >= self.range[1]:
            raise KeyedError("range", "should go from the least value to the greatest")
        return self


class Regulator(Section):
    """What it leaves out is as for all regulators."""

    name: str
    """A muscles' channel, or bellows_a, bellows_b or bellows_c."""
    reference: Reference | None = None
    command: Signal | None = None
    reading: Signal | None = None


class Modbus(Section):
    """One 16-bit register for each regulator. Addresses count from zero, as on the wire."""

    host: str = Field(min_length=1)
    port: int = Field(502, ge=1, le=65535)
    unit: int = Field(1, ge=0, le=255)
    command_register: int = Field(ge=0, le=65535)
    """The first of the holding registers that take the commands."""
    reading_register: int = Field(ge=0, le=65535)
    reading_table: Literal["input", "holding"] = "input"


class Regulators(Section):
    """The channel map."""

    order: tuple[Regulator | None, ...] = Field(min_length=1)
    """As wired. A name alone will do, and null is a spare output, which gets a signal of zero."""
    reference: Reference
    """What the regulators measure against."""
    command: Signal
    reading: Signal | None = None
    """By default, as the command."""
    depth: Annotated[float | Literal["sensor"], BeforeValidator(_depth)] | None = None
    """Of the actuators, or `sensor` to follow `ambient_pressure`. Only `reference: water` can do without."""
    atmosphere: Pressure = Field(ATMOSPHERE, ge=5e4, le=1.2e5)
    """Absolute."""
    modbus: Modbus | None = None
    """Without it, the signals travel as Float64MultiArray."""

    @field_validator("order", mode="before")
    @classmethod
    def _names_alone(cls, entries: Any) -> Any:
        if not isinstance(entries, list | tuple):
            return entries
        return [{"name": entry} if isinstance(entry, str) else entry for entry in entries]

    @field_validator("depth")
    @classmethod
    def _under_the_surface(cls, depth: float | str | None) -> float | str | None:
        if isinstance(depth, float) and not 0 <= depth <= 11_000:
            raise InputError("should be from 0 to 11 km, measured down from the surface")
        return depth

    @model_validator(mode="after")
    def _knows_its_depth(self) -> Self:
        references = {each.reference or self.reference for each in self.order if each}
        if self.depth is None and references - {"water"}:
            raise KeyedError("depth", "is missing; give the actuators' depth (0 m in air), or 'sensor'")
        return self


class HardwareSettings(Section):
    motor_output: MotorOutput = "none"
    """What the gate sends to ros2_control, besides joint_commands."""
    joint_order: tuple[str, ...] = ()
    """The controller's `joints`. An array needs it, since it carries no names."""
    regulators: Regulators | None = None
