"""Design, simulate and run muscle-driven robots that walk under water.

    robot = bathypod.load_robot("muscle", {"water.depth": 30})
    print(bathypod.walk(robot, speed=0.2).air_per_metre)

All numbers are in SI units. docs/api.md describes each name.
"""

import lazy_loader

__version__ = "0.1.0"

# __init__.pyi lists the names. Each is imported on first use, so the command and the nodes load only what they need.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
