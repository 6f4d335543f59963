import math

import numpy as np
import pytest

from bathypod.settings.bundled import find_file

LENGTHS = (0.2, 0.19, 0.18, 0.17)
KILOPASCALS = np.r_[np.linspace(0, 600, 40), np.linspace(600, 0, 40)]


def schulte(kilopascals, length):
    strain, angle = length / 0.2 - 1, math.radians(25)
    braid = math.pi / 4 * (0.01 / math.sin(angle)) ** 2 * (3 * (math.cos(angle) * (1 + strain)) ** 2 - 1)
    return braid * 1e3 * kilopascals - 20 + 900 * strain + 1500 * strain**2


@pytest.fixture
def bench(tmp_path):
    """One headless file a length, from a load cell that reads -4 N when the muscle is slack."""

    def write(law=schulte, loop=0.0, lengths=LENGTHS):
        for length in lengths:
            force = law(KILOPASCALS, length) + loop / 2 * np.repeat([-1, 1], 40)
            np.savetxt(
                tmp_path / f"{length}.csv", np.c_[np.where(force > 0, force, -4), KILOPASCALS], "%.5f", ","
            )
        options = ["--length", ",".join(map(str, lengths)), "--columns", "force:N,pressure:kPa"]
        return [
            "fit",
            *(tmp_path / f"{length}.csv" for length in lengths),
            "--rest-length",
            "20 cm",
            *options,
        ]

    return write


def test_it_recovers_the_muscle_that_made_the_data(bathypod, bench):
    answer = bathypod(*bench(), "--json").json
    expected = {"diameter": 0.01, "braid_angle": math.radians(25), "force_offset": -20, "elastic_linear": 900}
    assert {key: answer["muscle_type"][key] for key in expected} == pytest.approx(expected, rel=1e-3)
    assert answer["rms_error"] < 0.02
    assert answer["peak_force"] == pytest.approx(schulte(600, 0.2))


def test_hysteresis_is_the_gap_between_venting_and_filling(bathypod, bench):
    answer = bathypod(*bench(loop=10), "--json").json
    assert answer["hysteresis"] == pytest.approx(10, rel=0.03)
    assert answer["rms_error"] < 2.5  # Half of what a law with no loop must miss by.


def test_the_spring_law_recovers_its_contraction(bathypod, bench):
    files = bench(lambda kilopascals, length: 0.5 * kilopascals * (1 - (1 - length / 0.2) / 0.22))
    table = bathypod(*files, "--law", "spring", "--json").json["muscle_type"]["max_contraction"]
    assert [most for _, most in table] == pytest.approx([0.22] * len(table), rel=1e-3)


def test_the_output_can_be_pasted_into_a_chain_file(bathypod, bench, tmp_path):
    printed = bathypod(*bench(), "--name", "thin", "--plot", tmp_path / "fit.svg").out
    example = find_file("chain").read_text()
    (tmp_path / "mine.yaml").write_text(printed + example[example.index("\nchain:") :])
    muscles = bathypod("stability", tmp_path / "mine.yaml", "--json").json["muscles"]
    assert muscles[0]["force"] == pytest.approx(schulte(300, 0.2), rel=1e-3)
    assert "<svg" in (tmp_path / "fit.svg").read_text()


def test_a_spreadsheet_with_a_length_column_gives_the_same_fit(bathypod, bench, tmp_path):
    rows = [f"{1e3 * n:g};{p / 100:.7f};{max(schulte(p, n), 0):.5f}" for n in LENGTHS for p in KILOPASCALS]
    text = "\r\n".join(["\ufeffMuscle 3;;", "Length (mm);Pressure (bar);Force (N)", ";;", *rows])
    (tmp_path / "sheet.csv").write_text(text.replace(".", ","), encoding="utf-8")
    sheet = bathypod("fit", tmp_path / "sheet.csv", "--rest-length", "0.2", "--json").json
    assert sheet["yaml"] == bathypod(*bench(), "--json").json["yaml"]


@pytest.mark.parametrize(
    ("made", "options", "message"),
    [
        ({"lengths": (0.2,)}, [], "only one length"),
        ({}, ["--length", "0.2"], "one for each of the 4 files"),
        ({}, ["--rest-length", "200"], "check the units"),
        ({}, ["--columns", "force:N,pressure:Pa"], "check its unit"),
        ({"law": lambda kilopascals, _: -kilopascals}, [], "must be positive"),
    ],
)
def test_data_that_cannot_give_a_muscle_gets_a_message(bathypod, bench, made, options, message):
    outcome = bathypod(*bench(**made), *options)
    assert outcome.code == 2
    assert message in outcome.err
