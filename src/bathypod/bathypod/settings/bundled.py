"""Finds the robots and examples that ship with Bathypod."""

from functools import cache
from importlib.resources import files
from pathlib import Path

from bathypod.base.errors import InputError, suggest

DEFAULT_ROBOT = "muscle"
DEFAULT_SPEED = 0.2


@cache
def bundled_folder(name: str) -> Path:
    """Returns the shipped `config`, `urdf` or `msg` folder."""
    installed = Path(str(files("bathypod"))) / "data" / name
    return installed.resolve()


def find_file(name: str | Path, kinds: tuple[str, ...] = ("robots", "examples")) -> Path:
    """Returns the user's file at `name`, or else the bundled one of that name in these folders of `config`."""
    if not isinstance(name, str | Path):
        raise InputError(f"expected a file or a bundled name, but got {name!r:.40}")
    path = Path(name).expanduser()
    if path.is_file():
        return path
    bundled = {
        file.stem: file for kind in kinds for file in sorted((bundled_folder("config") / kind).glob("*.*"))
    }
    if str(name) in bundled:
        return bundled[str(name)]
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"{name}: there is no such file")
    raise InputError(f"{name}: there is no such file or bundled name; {suggest(str(name), bundled)}")
