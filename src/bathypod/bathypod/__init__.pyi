# The public names. `__init__.py` reads this list, and imports each on its first use.
from .base.errors import BathypodError as BathypodError
from .base.errors import ComputationError as ComputationError
from .base.errors import InputError as InputError
from .control.gait.generator import GaitGenerator as GaitGenerator
from .control.odometry import Motion as Motion
from .control.odometry import Odometry as Odometry
from .devices.signals import Commands as Commands
from .devices.signals import Controller as Controller
from .devices.signals import Imu as Imu
from .devices.signals import Sensors as Sensors
from .devices.signals import Velocity as Velocity
from .experiments.bench import BenchResult as BenchResult
from .experiments.bench import bench as bench
from .experiments.walk import WalkResult as WalkResult
from .experiments.walk import walk as walk
from .robot.description import Robot as Robot
from .robot.description import load_robot as load_robot
from .sim.drop import DropResult as DropResult
from .sim.drop import drop as drop
from .sim.series import Series as Series
from .sim.simulator import RootState as RootState
from .sim.simulator import SavedState as SavedState
from .sim.simulator import Simulator as Simulator
from .stability.assessment import Assessment as Assessment
from .stability.assessment import assess_chain as assess_chain

__version__: str
