"""Drives pressure regulators on Modbus TCP."""

import logging
import math
import time
from collections.abc import Callable
from typing import Any

from pymodbus.client import ModbusTcpClient
from pymodbus.exceptions import ModbusException

from bathypod.base.records import Array
from bathypod.control.hardware.channel_map import KEY, to_registers
from bathypod_nodes.regulators import RegulatorNode

_RETRY_AFTER = 0.05


class ModbusRegulators(RegulatorNode):
    """It connects again after any failure, for as long as it runs."""

    def __init__(self) -> None:
        super().__init__("modbus_regulators")
        if (modbus := self.bank.map.settings.modbus) is None:
            raise self.settings.error(f"{KEY}.modbus", "is missing; give the host and the registers")
        logging.getLogger("pymodbus").setLevel(logging.CRITICAL)  # It would log each attempt.
        self._modbus, self._failed_at, timeout = modbus, -math.inf, self.settings.safety.timeout
        self._client = ModbusTcpClient(modbus.host, port=modbus.port, timeout=timeout, retries=0)

    def drive(self, signals: Array) -> None:
        modbus, registers = self._modbus, to_registers(signals)
        self.writes_fail = not self._ask(
            "write",
            lambda: self._client.write_registers(modbus.command_register, registers, device_id=modbus.unit),
        )

    def cycle(self) -> None:
        client, modbus, count = self._client, self._modbus, len(self.bank.map.settings.order)
        read = (
            client.read_input_registers if modbus.reading_table == "input" else client.read_holding_registers
        )
        answer = self._ask("read", lambda: read(modbus.reading_register, count=count, device_id=modbus.unit))
        if answer and len(answer.registers) != count:
            self.link_problem = f"the regulators answered with {len(answer.registers)} registers, not {count}"
        elif answer:
            self.receive(self.bank.map.from_registers(answer.registers))
            if not (self.writes_fail and self.bank.engaged):
                self.link_problem = None
        super().cycle()

    def _ask(self, action: str, request: Callable[[], Any]) -> Any:
        """Returns the answer, or None. A device that fails may have restarted, so it is read before it is written."""
        device = f"{self._modbus.host}:{self._modbus.port}"
        if time.monotonic() - self._failed_at < _RETRY_AFTER:
            return None
        try:
            answer = request()
        except (ModbusException, OSError):
            self._client.close()
            self.bank.disengage()
            self._failed_at, self.link_problem = time.monotonic(), f"{device} does not answer; trying again"
            return None
        if answer.isError():
            self.bank.disengage()
            self.link_problem = (
                f"{device} refuses to {action} those registers: exception {answer.exception_code}"
            )
            return None
        return answer
