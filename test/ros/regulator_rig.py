"""A Modbus TCP server on loopback with the simulator behind it: `regulator_rig.py ROBOT PORT`.

Its regulators measure against the air. Holding registers from 100 take 100 Pa a count, and input registers from
200 read 50 Pa a count over -1 bar. Both have the simulator's channels backwards. Input register 0 counts writes.
"""

import asyncio
import sys
import time

import numpy as np
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from bathypod.base.quantities import ATMOSPHERE
from bathypod.devices.signals import Commands
from bathypod.loop.simulated import starting_simulator
from bathypod.robot.description import load_robot


class Rig:
    def __init__(self, robot):
        self.plant, self.commands, self.writes = starting_simulator(robot), Commands(), 0
        self.plant.advance(self.commands)
        self.started = time.monotonic()

    async def access(self, function, _start, address, _count, registers, written):
        while self.plant.time < time.monotonic() - self.started:
            self.plant.advance(self.commands)
        sensors = self.plant.sense()
        head = sensors.ambient_pressure - ATMOSPHERE
        if written and address == 100:
            pressures = 100.0 * np.array(written[::-1]) - head
            self.commands, self.writes = Commands(None, pressures[:-3], pressures[-3:]), self.writes + 1
        elif function == 4:
            gauge = np.r_[sensors.muscle_pressures, sensors.bellows_pressures][::-1] + head
            registers[0] = self.writes % 65536
            registers[200 : 200 + len(gauge)] = np.rint((gauge + 1e5) / 50).astype(int).tolist()

    async def serve(self, port):
        device = SimDevice(1, SimData(0, count=300, datatype=DataType.REGISTERS), action=self.access)
        await ModbusTcpServer(device, address=("127.0.0.1", port)).serve_forever()


if __name__ == "__main__":
    asyncio.run(Rig(load_robot(sys.argv[1])).serve(int(sys.argv[2])))
