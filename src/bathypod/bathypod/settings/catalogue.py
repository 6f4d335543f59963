"""The catalogue of muscle types, which any file may name without defining them."""

from functools import cache
from typing import Any

import yaml

from bathypod.settings.bundled import bundled_folder


@cache
def catalogue() -> dict[str, dict[str, Any]]:
    """Returns each entry by name, with its `source` and its `type` as a file has one. A measured one has an `error`."""
    return yaml.safe_load((bundled_folder("config") / "catalogue.yaml").read_text(encoding="utf-8"))


def with_catalogue_types(document: Any) -> Any:
    """Adds the catalogue's types that a file names. Its own entry of such a name changes single keys, unless whole."""
    if not isinstance(document, dict) or not isinstance(types := document.get("muscle_types", {}), dict):
        return document
    lists = [each for key in ("pairs", "muscles") if isinstance(each := document.get(key), list | tuple)]
    named = [str(muscle.get("type")) for each in lists for muscle in each if isinstance(muscle, dict)]
    added = {}
    for name in dict.fromkeys([*types, *named]):
        own = types.get(name, {})
        if isinstance(own, dict) and not own.keys() >= {"diameter", "braid_angle"} and name in catalogue():
            added[name] = catalogue()[name]["type"] | own
    return document | {"muscle_types": types | added} if added else document
