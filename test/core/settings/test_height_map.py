import math

import numpy as np
import pytest
import tifffile
from PIL import Image

from bathypod.errors import InputError
from bathypod.loop.walk import walk
from bathypod.recording.bag import Bag
from bathypod.robot.description import load_robot
from bathypod.sea.model import build_sea, is_surveyed, seabed
from bathypod.settings.model import load_settings

EAST, NORTH = 512_000.0, 6_104_000.0
X, Y = np.meshgrid(np.arange(0, 12, 0.5), np.arange(8, 0, -0.5))


def depth(x, y):
    """Bilinear, so that any grid gives it exactly."""
    return 5 + 0.1 * x - 0.05 * y + 0.01 * x * y


def asc(path, values, corner=(EAST - 0.25, NORTH + 0.25), cell=0.5):
    header = f"ncols {values.shape[1]}\nnrows {len(values)}\nxllcorner {corner[0]}\nyllcorner {corner[1]}\n"
    np.savetxt(path, values, "%.6f", header=f"{header}cellsize {cell}\nNODATA_value -32768", comments="")
    return path


def tiff(path, values, model=1, **options):
    tags = [(33550, "d", 3, (0.5, 0.5, 0)), (33922, "d", 6, (0, 0, 0, EAST - 0.25, NORTH + 8.25, 0))]
    tifffile.imwrite(
        path, values, extratags=[*tags, (34735, "H", 8, (1, 1, 0, 1, 1024, 0, 1, model))], **options
    )
    return path


def rows(path, text="{} {} {}", header="", places=(X, Y)):
    x, y = (each.ravel() for each in places)
    path.write_text(header + "\n".join(map(text.format, EAST + x, NORTH + y, depth(x, y))))
    return path


def edited(path, change):
    path.write_bytes(change(path.read_text()))
    return path


def site(path, more="values: depth"):
    return load_settings(
        "sphere", [f"seabed.height_map={{file: {path}, start: [{EAST + 4}, {NORTH + 3}], {more}}}"]
    )


FILES = {
    "asc": lambda folder: asc(folder / "a.asc", depth(X, Y)),
    "asc from Windows": lambda folder: edited(
        asc(folder / "a.txt", depth(X, Y)),
        lambda text: text.upper().replace(".", ",").replace("\n", "\r\n").encode("utf-16"),
    ),
    "asc with a dropout": lambda folder: asc(
        folder / "a.asc", np.where((X == 6) & (Y == 4), -32768, depth(X, Y))
    ),
    "float32": lambda folder: tiff(folder / "a.tif", depth(X, Y).astype("f4")),
    "float64 in deflated tiles": lambda folder: tiff(
        folder / "a.TIFF", depth(X, Y), compression="zlib", tile=(16, 16)
    ),
    "xyz": lambda folder: rows(folder / "a.xyz"),
    "csv": lambda folder: rows(folder / "a.csv", "{}, {}, {}", "\ufeffx,y,z\n"),
    "named columns": lambda folder: rows(
        folder / "a.csv", "7,{2},{1},{0},sand", "id,z (m),Northing,Easting,bed\n"
    ),
    "northing first": lambda folder: rows(
        folder / "a.csv", "{1};{0};{2}", "Northing (m);Easting (m);Depth (m)\n"
    ),
    "decimal commas": lambda folder: edited(
        rows(folder / "a.csv", "{};{};{}"), lambda t: t.replace(".", ",").encode()
    ),
    "scattered": lambda folder: rows(
        folder / "a.xyz", places=np.random.default_rng(0).uniform(0, 12, (2, 3000))
    ),
}


@pytest.mark.parametrize("kind", FILES)
def test_each_kind_of_file_gives_the_same_seabed_around_its_start(tmp_path, kind):
    settings = site(FILES[kind](tmp_path))
    sea = build_sea(settings)
    assert settings.start_depth == pytest.approx(depth(4, 3), abs=2e-3)
    for x, y in [(2, 1), *np.random.default_rng(1).uniform((-3, -2), (6, 4), (10, 2))]:
        assert seabed(sea, x, y)[0] == pytest.approx(10 - depth(4 + x, 3 + y), abs=2e-3)
    assert not is_surveyed(sea, -5.0, 0.0)


def in_degrees(folder):
    return asc(folder / "a.asc", depth(X, Y), (4.2, 52.1), 0.001)


def with_prj(folder):
    (folder / "a.prj").write_text('GEOGCS["GCS_WGS_1984",DATUM["D_WGS_1984"]]')
    return asc(folder / "a.asc", depth(X, Y))


def picture(folder):
    Image.new("RGB", (4, 4)).save(folder / "a.tif")
    return folder / "a.tif"


def written(text):
    return lambda folder: edited(asc(folder / "a.asc", X), lambda _: text.encode())


@pytest.mark.parametrize(
    ("make", "more", "words"),
    [
        (FILES["asc"], "in_metres: true", "may hold depths"),
        (lambda folder: asc(folder / "a.asc", 0.1 * X - 25), "in_metres: true", "may hold elevations"),
        (in_degrees, "values: depth", "degrees"),
        (
            lambda folder: asc(folder / "a.asc", 0 * X - 20, (-70.0, 41.0), 1 / 60),
            "values: elevation",
            "degrees",
        ),
        (with_prj, "values: depth", "degrees"),
        (lambda folder: tiff(folder / "a.tif", X.astype("f4"), model=2), "values: depth", "degrees"),
        (lambda folder: rows(folder / "a.csv", header="lon lat z\n"), "values: depth", "degrees"),
        (lambda folder: asc(folder / "a.asc", np.where(X < 5, -32768, 5)), "values: depth", "in a gap"),
        (
            lambda folder: asc(folder / "a.asc", X, (0, 0)),
            "values: depth",
            "`start` is not on it: x runs from 0 to 12",
        ),
        (FILES["asc"], "values: elevation", "above the surface"),
        (picture, "values: depth", "a picture"),
        (
            written("ncols 9000\nnrows 9000\nxllcorner 0\nyllcorner 0\ncellsize 1\n1 2"),
            "values: depth",
            "the limit",
        ),
        (
            written("ncols 3\nnrows 3\nxllcorner 0\nyllcorner 0\ncellsize 1\n1 2 3"),
            "values: depth",
            "but it has 3",
        ),
        (written("ncols 2\nnrows 2\n1 2 3 4"), "values: depth", "lacks 'cellsize'"),
        (written("1 2\n3 4"), "values: depth", "2 columns"),
        (lambda folder: rows(folder / "a.csv", header="x y depth_cm\n"), "values: depth", "not in metres"),
        (written(""), "values: depth", "no rows"),
    ],
)
def test_a_map_that_cannot_be_trusted_is_refused_with_the_cause(tmp_path, make, more, words):
    with pytest.raises(InputError, match=words):
        site(make(tmp_path), more)


@pytest.mark.parametrize(("name", "dt"), [("motor", 0.002), ("motor", 0.001), ("muscle", 0.002)])
def test_a_plane_as_a_map_gives_the_walk_of_the_same_slope(tmp_path, name, dt):
    plane = asc(tmp_path / "a.asc", math.tan(0.15) * (X - 3), (-3.25, -3.75))
    on_map, on_slope = (
        walk(load_robot(name, [seabed, f"sim.dt={dt}"]), 0.2, duration=16)
        for seabed in (f"seabed.height_map={plane}", "seabed.slope=0.15")
    )
    for key in ("speed", "distance", "energy_per_metre", "tilt"):
        assert abs(getattr(on_map, key) / getattr(on_slope, key) - 1) < 0.01


def test_a_walk_that_leaves_the_map_ends_there_and_its_bag_holds_the_map(bathypod, tmp_path):
    values = np.where(X > 6.2, -32768, depth(X, Y) / 4 + 3)
    given = f"{{file: {asc(tmp_path / 'a.asc', values)}, start: [{EAST + 5}, {NORTH + 3}], values: depth}}"
    sea = (
        f"seabed.height_map={given}",
        "tether={length: 8, diameter: 0.01}",
        "water.waves={height: 0.2, period: 4}",
    )
    answer = bathypod(
        "walk", "motor", *(f"--set={each}" for each in sea), "--out", tmp_path / "run", "--json"
    ).json
    assert "left the height map" in answer["problems"][0]
    assert (answer["left_map"], answer["fell"], answer["speed"]) == (True, False, None)
    assert 0.3 < answer["distance"] < 1.25

    original = build_sea(load_settings("motor", sea))
    (tmp_path / "a.asc").unlink()
    restored = build_sea(load_settings(Bag(tmp_path / "run").provenance("").unpack(tmp_path)))
    assert seabed(restored, 0.7, -1.3)[0] == pytest.approx(seabed(original, 0.7, -1.3)[0], abs=1e-6)
    report = bathypod("report", tmp_path / "run", "-o", tmp_path / "page.html", "--json").json
    assert report["max_tension"] == pytest.approx(answer["max_tension"], rel=0.1)
    assert all(
        words in (tmp_path / "page.html").read_text()
        for words in ("contours", "tether in red", "surface height")
    )
