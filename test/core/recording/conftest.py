import pytest
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from bathypod.experiments.walk import walk
from bathypod.recording.bag import Bag
from bathypod.recording.definitions import BagTypes, all_types
from bathypod.robot.description import load_robot

EPOCH = 1_700_000_000


class Bags:
    """Writes bags as another's software would. A row is seconds since EPOCH, a topic and a message."""

    types = BagTypes()

    def __init__(self, folder):
        self._folder = folder

    def header(self, time):
        return (
            self.types.Header()
            if time is None
            else self.types.Header(
                stamp=self.types.Time(
                    **dict(zip(("sec", "nanosec"), divmod(round(time * 1e9), 10**9), strict=True))
                )
            )
        )

    def joints(self, time, names, positions):
        return self.types.JointState(header=self.header(time), name=names, position=positions)

    def write(self, name, rows, storage="MCAP", compression="NONE"):
        writer, topics = Writer(self._folder / name, version=8, storage_plugin=StoragePlugin[storage]), {}
        writer.set_compression(CompressionMode[compression], CompressionFormat.ZSTD)
        with writer:
            for time, topic, message in rows:
                if topic not in topics:
                    topics[topic] = writer.add_connection(topic, message.__msgtype__, typestore=all_types())
                cdr = all_types().serialize_cdr(message, message.__msgtype__)
                writer.write(topics[topic], EPOCH * 10**9 + round(time * 1e9), cdr)
        return writer.path


@pytest.fixture
def bags(tmp_path):
    return Bags(tmp_path)


@pytest.fixture(scope="package")
def walked(tmp_path_factory):
    """The muscle robot's bag, and what the walk itself saw."""
    folder, robot = tmp_path_factory.mktemp("walked"), load_robot("muscle", ["water.density=1010"])
    result = walk(robot, 0.2, duration=7.0, series=True, out=folder, plot_format=None)
    return Bag(folder), robot, result.series, result
