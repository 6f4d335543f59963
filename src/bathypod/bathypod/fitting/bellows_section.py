"""A calibration, written as the `bellows` section of a file."""

import math
from typing import Any

import yaml

from bathypod.fitting.bellows_calibration import Calibration
from bathypod.fitting.bellows_stiffness import DETERMINED
from bathypod.settings.bellows import BellowsSettings
from bathypod.vectors import Array


def calibrated_section(written: dict[str, Any], settings: BellowsSettings, calibration: Calibration) -> str:
    """The section as the user wrote it, with the fitted stiffnesses and the model's errors put in."""
    actuator = calibration.fit.actuator

    def each(values: Array, factor: float, unit: str) -> list[str]:
        return [f"{value * factor * settings.springs_in_series:.6g} {unit}" for value in values]

    def error(deviations: Array, assumed: float) -> float:
        """Where the data is silent, the file's value stands, and so does the trust that was put in it."""
        return float(f"{max(size if size < DETERMINED else assumed for size in deviations):.2g}")

    section = {key: int(value) if str(value).isdecimal() else value for key, value in written.items()}
    section["axial_stiffness"] = each(actuator.axial_stiffness, 1e-3, "N/mm")
    section["bending_stiffness"] = each(actuator.bending_stiffness, 1e3, "N*mm/rad")
    section["twist_stiffness"] = each(actuator.twist_stiffness, 1e3, "N*mm/rad")
    section["estimator"] = written.get("estimator", {}) | {
        "axial_error": error(calibration.deviations[:3], settings.estimator.axial_error),
        "bending_error": error(calibration.deviations[3:], settings.estimator.bending_error),
        "position_error": f"{1e3 * calibration.held_out_rms_error / math.sqrt(3):.2g} mm",
    }
    heading = f"# Calibrated on {calibration.rows} rows.\n"
    heading += "".join(f"# The data does not determine {name}.\n" for name in calibration.undetermined)
    return heading + yaml.safe_dump({"bellows": section}, sort_keys=False, default_flow_style=None, width=110)
