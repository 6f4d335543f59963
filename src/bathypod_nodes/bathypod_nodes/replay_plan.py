"""Tells replay.launch.py what a bag holds: `replay_plan BAG FOLDER NAMESPACE START`. See `launch_plan` for why."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

from bathypod.base.errors import BathypodError
from bathypod.recording.replay_plan import plan_replay


def main() -> None:
    bag, folder, namespace, start = sys.argv[1:]
    try:
        plan = plan_replay(Path(bag).expanduser(), Path(folder), namespace or None, start)
    except (BathypodError, OSError) as error:
        sys.exit(str(error))
    print(json.dumps(asdict(plan)))
