"""The bundled bench data, saved and spoilt as users' files are, gives the fit of the clean file or the cause."""

import csv
from itertools import product
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from bathypod import InputError, fit_muscle
from bathypod.base.results import answer_of
from bathypod.fitting.muscle_bench import read_bench
from bathypod.settings.bundled import bundled_folder

BENCH = Path(__file__).parent / "bench"
CLEAN = bundled_folder("config") / "examples/bench/muscle.csv"
ROWS = np.loadtxt(CLEAN, delimiter=",", skiprows=2)
LENGTH, PRESSURE, FORCE = range(3)


@pytest.fixture
def fit(bathypod, tmp_path):
    def run(data, *options):
        if isinstance(data, np.ndarray):
            header = "Length (mm),Pressure (kPa),Force (N)"
            np.savetxt(tmp_path / "rows.csv", data, "%.3f", ",", header=header, comments="")
            data = tmp_path / "rows.csv"
        return bathypod("fit", data, "--rest-length", "150mm", *options)

    return run


@pytest.fixture(scope="module")
def clean():
    return answer_of(fit_muscle(CLEAN, 0.15))


def named(answer):
    return sorted(line for rows in answer["left_out"] for line in rows["lines"])


def assert_same_fit(answer, expected):
    found, wanted = (each["muscle_type"] | {"law": 0} for each in (answer, expected))
    assert found == pytest.approx(wanted, rel=2e-3)
    assert (answer["peak_force"], answer["problems"]) == (pytest.approx(expected["peak_force"], rel=1e-4), [])


def assert_clean_rows(table):
    read = np.c_[1e3 * table["length"], table["pressure"] / 1e3, table["force"]]
    assert (read, table.left_out) == (pytest.approx(ROWS, abs=5e-3), [])


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("restart.csv", None),
        ("psig.csv", None),
        ("load_in_kg.csv", None),
        ("contraction_in_mm.csv", None),
        ("labview.lvm", None),
        ("labview.lvm", "-,length:mm,pressure:kPa,force:N"),
        ("serial_monitor.txt", None),
        ("serial_monitor.txt", "length:mm,pressure:kPa,force:N"),
    ],
)
def test_a_file_from_a_real_bench_gives_the_clean_rows(name, columns):
    assert_clean_rows(read_bench(BENCH / name, [0.15], (), columns))


@pytest.mark.parametrize(
    ("name", "used", "line"), [("cut_last_row.csv", 105, 107), ("pressure_glitch.csv", 104, 22)]
)
def test_a_spoilt_row_is_named_in_the_json_and_the_text_and_leaves_the_clean_fit(clean, name, used, line):
    found = fit_muscle(BENCH / name, 0.15)
    assert_same_fit(answer_of(found), clean)
    assert (found.samples + found.slack_samples, named(answer_of(found))) == (used, [line])
    assert f"{name}, line {line}: far from" in str(found)


def test_columns_in_memory_give_the_clean_fit_in_si_or_in_the_units_of_their_names(clean, capsys):
    rows = np.r_[ROWS, [[150, np.nan, 0]]]
    columns = {
        "Length (mm)": rows[:, LENGTH],
        "pressure": 1e3 * rows[:, PRESSURE],
        "load": list(rows[:, FORCE]),
    }
    answer = answer_of(fit_muscle(columns | {"note": ["a"] * len(rows)}, 0.15))
    assert_same_fit(answer, clean)
    assert (named(answer), capsys.readouterr()) == ([len(rows)], ("", ""))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"data": ROWS}, "columns of one length"),
        ({"data": {"force": [1, 2], "pressure": [1]}}, "columns of one length"),
        ({"data": {"force": [1, 2], "length": [1, 2]}}, "no header names force, pressure"),
        ({"data": []}, "no data"),
        ({"data": "absent.csv"}, "absent.csv"),
        ({"rest_length": np.nan}, "rest-length"),
        ({"rest_length": None}, "rest-length"),
        ({"rest_length": [0.15, 0.2]}, "rest-length: give one for each of the 1 files"),
        ({"diameter": 0.003, "braid_angle": 0.4}, "not both"),
        ({"law": "shulte"}, "did you mean 'schulte'"),
        ({"braid_angle": 20}, "braid-angle"),
    ],
)
def test_from_python_a_bad_argument_is_an_input_error(arguments, cause):
    with pytest.raises(InputError, match=cause):
        fit_muscle(**{"data": CLEAN, "rest_length": 0.15} | arguments)


def test_a_workbook_gives_the_clean_rows(tmp_path):
    header, *rows = csv.reader((BENCH / "psig.csv").read_text().splitlines())
    book = openpyxl.Workbook()
    for row in (header, *(list(map(float, row)) for row in rows)):
        book.active.append(row)
    book.save(tmp_path / "bench.xlsx")
    assert_clean_rows(read_bench(tmp_path / "bench.xlsx", [0.15], (), None))


@pytest.mark.parametrize(("seed", "law"), list(enumerate(["schulte", "spring"])))
def test_wild_rows_of_every_sort_are_named_and_change_nothing(fit, seed, law):
    slips = [(FORCE, 9999), (FORCE, 90), (FORCE, 0), (PRESSURE, 0), (PRESSURE, 65535), (LENGTH, 0)]
    wild = np.random.default_rng(seed).choice(np.flatnonzero(ROWS[:, FORCE] > 10), len(slips), replace=False)
    rows = ROWS.copy()
    for row, (column, value) in zip(wild, slips, strict=True):
        rows[row, column] = value
    answer = fit(rows, "--law", law, "--json").json
    assert named(answer) == sorted(wild + 2)
    assert answer["yaml"] == fit(np.delete(ROWS, wild, axis=0), "--law", law, "--json").json["yaml"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (BENCH / "negative_contraction.csv", "a contraction is positive when"),
        (np.c_[ROWS[:, :FORCE], np.random.default_rng(0).permutation(ROWS[:, FORCE])], "error"),
        (np.r_[ROWS, ROWS[:50] * [1, 1, 2.5]], "error"),
        (np.repeat([[150, 150, 10], [136, 270, 10.3], [122, 500, 10.1]], 5, axis=0), "error"),
    ],
    ids=["sign", "shuffled", "two muscles", "one load"],
)
def test_a_poor_fit_gives_no_type(fit, data, cause):
    outcome = fit(data)
    assert (outcome.code, outcome.out) == (2, "")
    assert cause in outcome.err


def test_an_angle_that_the_search_stops_at_is_a_problem(fit):
    """A force that falls with length by the same amount at every pressure is no braid's."""
    forces = np.maximum(0.08 * ROWS[:, PRESSURE] - (150 - ROWS[:, LENGTH]), 0)
    outcome = fit(np.c_[ROWS[:, :FORCE], forces][np.isin(ROWS[:, LENGTH], np.unique(ROWS[:, LENGTH])[-3:])])
    assert outcome.out.startswith("# PROBLEM: The braid's angle is on the limit")


def festo_like(rest, contraction, pressure):
    strain, cosines = contraction * (1 + 0.012 / rest), np.cos(np.radians(22)) ** 2
    pull = np.pi / 4 * 0.01**2 / (1 - cosines) * (3 * cosines * (1 - 0.2 * strain) ** 2 - 1)
    tube = -25 - 6000 * strain + 30_000 * (strain**2 - np.maximum(strain - 0.06, 0) ** 2)
    return np.maximum(pull * pressure + tube, 0) / (1 + 0.05 / rest)


@pytest.mark.parametrize("sweeps_length", [False, True])
def test_muscles_of_several_lengths_give_their_ends_their_knee_and_their_friction(sweeps_length):
    there_and_back, tables, rests = np.r_[np.linspace(0, 1, 16), np.linspace(1, 0, 16)[1:]], [], []
    friction = 1 + 0.03 * np.repeat([-1, 1], [16, 15])
    for rest, held in product((0.08, 0.18, 0.4), np.linspace(0, 1, 6)):
        contraction, pressure = np.broadcast_arrays(*(held, there_and_back)[:: -1 if sweeps_length else 1])
        force = festo_like(rest, 0.14 * contraction, 6e5 * pressure * friction)
        tables.append({"force": force, "pressure": 6e5 * pressure, "contraction": 0.14 * contraction})
        rests.append(rest)
    found = fit_muscle(tables, rests, diameter=0.01)
    wanted = {"end_force_length": 0.05, "end_stroke_length": 0.012, "elastic_knee": 0.06, "braid_factor": 0.2}
    wanted |= {"hysteresis": 0.03, "braid_angle": np.radians(22), "diameter": 0.01}
    assert found.muscle_type.model_dump(include=wanted) == pytest.approx(wanted, rel=0.02)
    assert (found.problems, len(found.figure().axes)) == ([], 9)


def test_absolute_pressures_are_a_problem_and_a_log_that_starts_at_one_bar_is_not(fit):
    assert "absolute_pressure" in fit(ROWS + np.array([0, 101.325, 0]), "--json").json["problem_codes"]
    assert fit(ROWS[ROWS[:, PRESSURE] > 90], "--json").json["problem_codes"] == []


def test_a_load_cell_that_was_not_zeroed_is_a_problem(fit):
    answer = fit(ROWS + np.array([0, 0, 2.1]), "--json").json
    assert "reads 2.1" in answer["problems"][answer["problem_codes"].index("load_cell_offset")]
