import os
import sys
import types

import numpy as np
import pytest

from bathypod.base.compiled import bind, kernel, source_hash
from bathypod.base.stages import Stage, repeater


def test_the_source_hash_changes_with_what_a_module_imports_however_indirectly(tmp_path):
    def key(version, **changes):
        files = {
            "top": "from bathypod.middle import (\n    force,\n)\n",
            "middle": "from bathypod import bottom\n",
            "bottom": "GRAVITY = 9.81\n",
            "unrelated": "",
        }
        (tmp_path / version / "bathypod").mkdir(parents=True)
        for name, text in (files | changes).items():
            (tmp_path / version / "bathypod" / f"{name}.py").write_text(text)
        return source_hash("bathypod.top", tmp_path / version)

    assert key("first") == key("second", unrelated="x = 1") != key("third", bottom="GRAVITY = 1.62\n")


MODULE = """
from typing import NamedTuple
from bathypod.base.compiled import kernel

GRAVITY = 10.0

class Body(NamedTuple):
    mass: float
    volume: float

@kernel
def weight(mass):
    'Newtons.'
    return mass * GRAVITY

@kernel
def load(body):
    return weight(body.mass) + 1.0
"""


@pytest.mark.parametrize(
    ("old", "new", "answer", "is_cached"),
    [
        ("GRAVITY = 10.0", "# A comment.\n\nGRAVITY, UNUSED = 10.0, 3", 21, True),
        ("Newtons.", "In newtons.", 21, True),
        ("GRAVITY = 10.0", "GRAVITY = 2.0", 5, False),
        ("mass * GRAVITY", "mass + GRAVITY", 13, False),
        ("+ 1.0", "+ 2.0", 22, False),
        ("mass: float\n    volume: float", "volume: float\n    mass: float", 31, False),
    ],
)
def test_a_kernel_is_compiled_again_only_if_what_it_uses_has_changed(
    tmp_path, monkeypatch, old, new, answer, is_cached
):
    monkeypatch.setattr("bathypod.base.compiled._cache_folder", lambda _: str(tmp_path))
    for source in (MODULE, MODULE.replace(old, new)):
        module = types.ModuleType("edited")
        monkeypatch.setitem(sys.modules, "edited", module)
        exec(compile(source, __file__, "exec"), vars(module))
        result = module.load(module.Body(2.0, 3.0))
    assert (result, module.load.stats.cache_hits.total()) == (answer, is_cached)


def double(number):
    return 2 * number


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_cache_file_that_was_cut_short_is_compiled_and_saved_again(tmp_path, monkeypatch, ending, share):
    monkeypatch.setattr("bathypod.base.compiled._cache_folder", lambda _: str(tmp_path))
    kernel(double)(1.0)
    (file,) = tmp_path.glob(f"*.{ending}")
    os.truncate(file, int(share * file.stat().st_size))
    assert kernel(double)(2.0) == 4
    again = kernel(double)
    assert (again(3.0), again.stats.cache_hits.total()) == (6, 1)


def add_into(parts, flag, step):
    """Returns whether the count has passed ten."""
    parts[0][0] += step * parts[1][0]["gain"] if flag else 0.0
    return parts[0][0] > 10


def test_bound_kernels_and_stages_work_on_the_callers_arrays_and_return_to_python_when_asked(
    tmp_path, monkeypatch
):
    """They rest on inner parts of Numba, so this is the test that an upgrade would fail."""
    monkeypatch.setattr("bathypod.base.compiled._cache_folder", lambda _: str(tmp_path))
    for _ in ("compiled", "from the cache"):
        add, (fast, slow), seen = kernel(add_into), np.zeros((2, 1)), []
        gains = np.array([(2.0,)], [("gain", float)])
        assert bind(add, (fast, gains), True, then=(0.0,))(1.5) is False
        stages = [
            Stage(bind(add, (fast, gains), True, 2.0), lambda seen=seen, fast=fast: seen.append(fast[0]))
        ]
        repeater(stages, bind(add, (slow, gains), True, 1.5))()
        assert seen == [11, 15, 19]
    assert not add.signatures
