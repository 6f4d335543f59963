"""Fits the measured muscles, scores them on others, and writes config/catalogue.yaml: `catalogue.py FOLDER`.

FOLDER is `BPA_Static_Characterization_Test` of github.com/Agile-and-Adaptive-Robotics/Muscle_Sensory at e3a82772.
The lengths and calibrations below are from that lab's notes and scripts. Its logs have no licence, and are not here.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

import bathypod
from bathypod.fitting.estimates import rms
from bathypod.fitting.muscle_bench import SLACK_SHARE
from bathypod.settings.muscles import MuscleType

LAB = (
    "the Agile and Adaptive Robotics lab (github.com/Agile-and-Adaptive-Robotics/Muscle_Sensory at e3a82772)"
)
GENERIC_SIZES = 2, 3, 5, 7, 10, 15, 20, 30, 40
FREE_PRESSURE = 620e3
EVERY = 11
"""Only one sample in so many is fitted, since hundreds are logged at each step of the pressure."""


class Specimen(NamedTuple):
    """One muscle of the lab's, with its lengths in mm."""

    rest: float
    free: float
    """Its length at `FREE_PRESSURE` with no load."""
    logs: dict[str, float]
    """The length at which it was held, by file."""


def ten(cut: int, rest: float, free: float) -> Specimen:
    """Return a 10 mm muscle. Each was held at rest, and at a quarter, a half and three quarters of its stroke."""
    kinks = enumerate(("Unkink", "kinked25", "kinked50", "kinked75"))
    held = {kink: rest - (rest - free) * quarters / 4 for quarters, kink in kinks}
    logs = {
        f"10mmData*/10mm_{cut}cm_{kink}_Test{test}.csv": held[kink] for kink in held for test in (8, 9, 10)
    }
    return Specimen(rest, free, logs)


def twenty(cut: int, rest: float, free: float, *kinks: int) -> Specimen:
    """Return a 20 mm muscle, which was held at rest and so many mm shorter."""
    names = {0: "Unkinked"} | {kink: f"Kinked{kink}mm" for kink in kinks}
    return Specimen(
        rest, free, {f"*/20mmData/20mm_{cut}cm_{name}*_Test9*.csv": rest - n for n, name in names.items()}
    )


MEASURED = {
    # The rating in kPa, the muscles that are fitted, and those that are only scored.
    10: (
        620,
        [ten(10, 83, 70), ten(20, 182, 152), ten(40, 382, 314)],
        [ten(15, 132, 111), ten(25, 233, 193), ten(30, 281, 232)],
    ),
    20: (
        600,
        [twenty(10, 98, 74, 13, 20), twenty(23, 228, 173, 9, 19), twenty(40, 397, 296, 35, 46, 69)],
        [twenty(12, 120, 95, 10, 20), twenty(30, 275, 207, 14, 23, 34)],
    ),
}


def read(folder: Path, muscle: Specimen) -> list[dict[str, np.ndarray]]:
    """Return a muscle's logs in SI units. Those of 20 mm have forces in counts, and some have their pressures so."""
    tables = []
    for pattern, length in muscle.logs.items():
        path = max(folder.glob(pattern))  # Where a test was repeated, the second is the sound one.
        force, kilopascals = np.loadtxt(path, delimiter=",", usecols=(0, 1), unpack=True)
        if path.name.startswith("20mm"):
            force = (0.392 * force - 4.1786) * 4.45
        if path.stem.endswith("Data"):
            kilopascals = 0.7654 * kilopascals - 18.609
        tables.append(
            {"force": force, "pressure": 1e3 * kilopascals, "length": np.full(len(force), length / 1e3)}
        )
    return tables


def fit(folder: Path, size: int, rating: float, muscles: list[Specimen]) -> dict:
    """Return the type that fits these muscles, as a file has it.

    The logs stop short of the free length, so that is one more log, in which nothing pulls. The ends take at least the
    stroke that the free lengths show: the logs are fitted as if they had not, and that loss is then added.
    """
    slope, level = np.polyfit([1 / m.rest for m in muscles], [m.rest / (m.rest - m.free) for m in muscles], 1)
    lost, tables, rests = max(slope / level, 0.0), [], []
    for muscle in muscles:
        own = [{name: column[::EVERY] for name, column in table.items()} for table in read(folder, muscle)]
        free = {"force": 0.0, "pressure": FREE_PRESSURE, "length": muscle.free / 1e3}
        own.append({name: np.full(len(own[0]["force"]), value) for name, value in free.items()})
        for table in own:
            table["length"] = table["length"] - (muscle.rest / 1e3 - table["length"]) * lost / muscle.rest
        tables, rests = tables + own, rests + [muscle.rest / 1e3] * len(own)
    found = bathypod.fit_muscle(tables, rests, diameter=size / 1e3, max_pressure=1e3 * rating)
    entry = yaml.safe_load(found.yaml)["muscle_types"]["fitted"]
    return entry | {"end_stroke_length": f"{lost + 1e3 * found.muscle_type.end_stroke_length:.1f} mm"}


def taut_rows(folder: Path, muscle: Specimen) -> np.ndarray:
    """Return the rest length, length, pressure and force of all of a muscle's taut samples, with none set aside."""
    tables = read(folder, muscle)
    rows = np.hstack([[table[name] for name in ("length", "pressure", "force")] for table in tables])
    rows = rows[:, rows[2] > SLACK_SHARE * rows[2].max()]
    return np.vstack([np.full(rows.shape[1], muscle.rest / 1e3), rows])


def score(folder: Path, kind: bathypod.CatalogueType, muscle: Specimen, role: str) -> float:
    """Print how a type does on a muscle, and return its RMS error as a share of that muscle's peak force."""
    *given, force = taut_rows(folder, muscle)
    error, rest, strokes = (
        rms(force - kind.force(*given)) / force.max(),
        muscle.rest / 1e3,
        np.linspace(0, 0.5, 501),
    )
    stroke = strokes[kind.force(rest, rest * (1 - strokes), FREE_PRESSURE).argmin()]
    free = f"shortens by {stroke:.1%} for {1 - muscle.free / muscle.rest:.1%}"
    print(f"{kind.name} at {muscle.rest} mm, {role}: {error:.1%} RMS; {free}")
    return round(float(error), 3)


def measured(folder: Path, size: int) -> dict:
    """Return a measured type's entry."""
    rating, fitted, unseen = MEASURED[size]
    entry = fit(folder, size, rating, fitted) | {"max_stretch": "3 %"} | fittings(size)
    source = f"Festo's {size} mm muscle, fitted to the logs of {LAB}."
    kind = bathypod.CatalogueType(f"festo-{size}", MuscleType(**entry), source)
    for muscle in fitted:
        score(folder, kind, muscle, "fitted")
    error = max(score(folder, kind, muscle, "unseen") for muscle in unseen)
    rests, lengths, *_ = np.hstack([taut_rows(folder, muscle) for muscle in fitted])
    ranges = {
        "rest_lengths": [float(end(rests)) for end in (np.min, np.max)],
        "contractions": [round(float(end(1 - lengths / rests)), 3) for end in (np.min, np.max)],
        "pressures": [0.0, FREE_PRESSURE],
    }
    return {"source": source, **ranges, "error": error, "type": entry}


def fittings(size: int) -> dict:
    """Return the mass of the bundled robot's fittings, scaled."""
    return {"fitting_mass": f"{0.42 * size**2:.3g} g"}


def generic(size: int, kinds: list[MuscleType]) -> dict:
    """Return the bundled robot's 20 mm muscle, scaled. Its ends are between the measured ones, or scaled from them."""
    entry = {"law": "schulte", "diameter": f"{size} mm", "braid_angle": "25 deg", "max_pressure": "6 bar"}
    entry |= {"force_offset": f"{-0.05 * size**2:.3g} N", "elastic_linear": f"{4 * size**2} N"}
    nearest = np.clip(size, min(MEASURED), max(MEASURED))
    for key in ("end_force_length", "end_stroke_length"):
        ends = np.interp(size, list(MEASURED), [getattr(kind, key) for kind in kinds])
        entry[key] = f"{1e3 * ends * size / nearest:.1f} mm"
    return {
        "source": "Generic, and never measured: an ideal braid with Festo's ends.",
        "type": entry | fittings(size),
    }


def main(folder: Path) -> None:
    """Write the catalogue."""
    entries = {f"festo-{size}": measured(folder, size) for size in MEASURED}
    kinds = [MuscleType(**entry["type"]) for entry in entries.values()]
    entries |= {f"d{size}": generic(size, kinds) for size in GENERIC_SIZES}
    heading = "# The muscle types that any file may name. tools/catalogue.py writes this file.\n"
    text = yaml.safe_dump(entries, sort_keys=False, width=120)
    (Path(__file__).parents[1] / "config" / "catalogue.yaml").write_text(heading + text)


if __name__ == "__main__":
    if len(sys.argv) != 2 or not (Path(sys.argv[1]) / "10mmData_Nov2022").is_dir():
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
