"""Runs pinbad, and the servers that it works with, on free loopback ports."""

from __future__ import annotations

import os
import random
import re
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import pymysql

from wire import Request, encode

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("PINBAD", ROOT / "build/release/pinbad")).resolve()
HOST = "127.0.0.1"
DEADLINE = 60.0  # Seconds. Only a failing test waits this long, so it can suit a loaded machine under sanitizers.

_SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|:\d+:\d+: runtime error:")
_BURST_BYTES = 128 * 1024  # Fits the smallest receive buffer that a stock kernel grants.
_ports_taken: set[int] = set()

T = TypeVar("T")


def program(name: str) -> str:
    """The path of a program that a test needs. A missing one fails the test."""
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    assert path, f"{name} is not installed; CONTRIBUTING.md says how to get what the tests need"
    return path


def free_port() -> int:
    """Free for TCP and UDP, and below the range that the kernel gives to outgoing connections."""
    while True:
        port = random.SystemRandom().randrange(12000, 30000)
        if port in _ports_taken:
            continue
        with socket.socket() as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
            try:
                tcp.bind((HOST, port))
                udp.bind((HOST, port))
            except OSError:
                continue
        _ports_taken.add(port)
        return port


def wait_until(probe: Callable[[], T], holds: Callable[[T], object] = bool, deadline: float = DEADLINE) -> T:
    """Polls `probe` until its value `holds`, and returns that value."""
    end = time.monotonic() + deadline
    pause = 0.002
    while not holds(value := probe()):
        assert time.monotonic() < end, f"still {value!r} after {deadline:g} s"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return value


def wait_for(probe: Callable[[], T], expected: T, deadline: float = DEADLINE) -> None:
    wait_until(probe, lambda value: value == expected, deadline)


class Process:
    """A server whose output goes to a file. It can be started again after it has stopped."""

    def __init__(self, command: Sequence[str], log_path: Path, env: Mapping[str, str] | None = None) -> None:
        self.command = list(command)
        self.log_path = log_path
        inherited = {name: value for name, value in os.environ.items()
                     if not name.startswith(("PINBAD_", "MYSQL_", "NOTIFY_")) and not name.lower().endswith("_proxy")}
        self.env = {**inherited, **(env or {})}
        self.process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        assert self.process, "not running"
        return self.process.pid

    def log(self) -> str:
        """Standard output and error of every run so far."""
        return self.log_path.read_text(errors="replace")

    def ready(self) -> bool:
        return True

    def start(self) -> None:
        assert not self.process, "already running"
        with self.log_path.open("ab") as log:
            process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self.env)
        self.process = process
        wait_until(lambda: process.poll() is not None or self.ready())
        assert process.returncode is None, f"exited with {process.returncode} at start:\n{self.log()}"

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        """Returns the exit status."""
        assert self.process, "not running"
        process, self.process = self.process, None
        process.send_signal(how)
        try:
            return process.wait(DEADLINE)
        finally:
            process.kill()


class Daemon(Process):
    """pinbad. `flags` come after the ports and the data directory, so they override them."""

    def __init__(self, directory: Path, flags: Sequence[str] = (), env: Mapping[str, str] | None = None,
                 wrapper: Sequence[str] = ()) -> None:
        assert BINARY.exists(), f"{BINARY} is missing: build it, or set PINBAD"
        self.port = free_port()
        self.udp_port = free_port()
        self.datadir = directory / "data"
        super().__init__([*wrapper, str(BINARY), f"--port={self.port}", f"--pinba-address={HOST}",
                          f"--pinba-port={self.udp_port}", f"--datadir={self.datadir}", *flags],
                         directory / "pinbad.log", env)
        self.password = self.env.get("MYSQL_ROOT_PASSWORD", "")  # Of root, for connect() and query().
        self._connection: Any = None

    def start(self) -> None:
        self._log_start = len(self.log()) if self.log_path.exists() else 0
        super().start()

    def ready(self) -> bool:
        try:
            with socket.create_connection((HOST, self.port), DEADLINE) as probe:
                greeted = bool(probe.recv(1))
            # The log is written by a thread of its own, so it can be a moment behind.
            return greeted and bool(wait_until(lambda: " is ready: " in self.log()[self._log_start:]))
        except OSError:
            return False

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        """Fails the test unless the daemon was alive and ends as `how` should end it."""
        self._connection = None
        status = super().stop(how)
        assert status == (-how if how == signal.SIGKILL else 0), f"pinbad exited with {status}:\n{self.log()[-8000:]}"
        return status

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def restart(self, *more_flags: str) -> None:
        """On the same ports and data directory."""
        if self.process:
            self.stop()
        self.command += more_flags
        self.start()

    def finish(self) -> None:
        if self.process:
            self.stop()
        assert not _SANITIZER_REPORT.search(self.log()), self.log()

    def connect(self, **options: Any) -> Any:
        """A new PyMySQL connection, by default as root to the database pinba."""
        defaults: dict[str, Any] = {"host": HOST, "port": self.port, "user": "root", "password": self.password,
                                    "database": "pinba", "charset": "utf8mb4", "autocommit": True,
                                    "connect_timeout": DEADLINE, "read_timeout": DEADLINE}
        return pymysql.connect(**(defaults | options))

    def _cursor(self, sql: str, parameters: Sequence[object]) -> Any:
        self._connection = self._connection or self.connect()
        cursor = self._connection.cursor()
        cursor.execute(sql, parameters or None)
        return cursor

    def query(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        """Runs on one lasting connection, as do records() and value()."""
        return list(self._cursor(sql, parameters))

    def records(self, sql: str, *parameters: object) -> list[dict[str, Any]]:
        cursor = self._cursor(sql, parameters)
        return [dict(zip((column[0] for column in cursor.description), row)) for row in cursor]

    def value(self, sql: str, *parameters: object) -> Any:
        [(value,)] = self.query(sql, *parameters)
        return value

    def status(self) -> dict[str, str]:
        return {name: value for name, value in self.query("SHOW GLOBAL STATUS")}

    def counter(self, name: str) -> int:
        return int(self.status()[name])

    def datagrams_seen(self) -> int:
        return sum(int(value) for name, value in self.status().items()
                   if name == "Pinba_datagrams_accepted" or name.startswith("Pinba_datagrams_dropped_"))

    def send(self, packets: Iterable[Request | bytes], wait: bool = True, port: int = 0) -> None:
        """Sends a datagram for each, to pinba_port unless `port` is given.

        With `wait` it goes no faster than the daemon counts, so that none is lost, and returns when the last is
        counted. Its rows may take another moment to show: poll for them.
        """
        expected = self.datagrams_seen() if wait else 0
        burst = 0
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for packet in packets:
                datagram = packet if isinstance(packet, bytes) else encode(packet)
                cost = 2 * len(datagram) + 1024  # At most what the kernel charges to the buffer.
                if wait and burst + cost > _BURST_BYTES:
                    wait_until(self.datagrams_seen, lambda seen: seen >= expected)
                    burst = 0
                sender.sendto(datagram, (HOST, port or self.udp_port))
                expected += 1
                burst += cost
        if wait:
            wait_until(self.datagrams_seen, lambda seen: seen >= expected)
