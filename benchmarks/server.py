"""The app as a process of its own, on loopback."""

import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import requests

HOST = "127.0.0.1"
NNVIZ = (sys.executable, "-m", "nnviz")


class Server(NamedTuple):
    port: int
    process: psutil.Popen

    @property
    def address(self) -> str:
        return f"http://{HOST}:{self.port}"


def processor_time(servers: Sequence[Server]) -> float:
    return sum(sum(each.process.cpu_times()[:2]) for each in servers)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


@contextmanager
def running(
    command: Sequence[str], port: int, health: str = "_stcore/health", stderr: int | None = None
) -> Iterator[Server]:
    """Runs a command in an empty folder, from when it answers on `port` to the block's end."""
    with tempfile.TemporaryDirectory() as folder:
        server = Server(
            port, psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=stderr)
        )
        try:
            _wait_for(server, health)
            yield server
        finally:
            stop(server)


def _wait_for(server: Server, health: str) -> None:
    deadline = time.monotonic() + 60
    while server.process.poll() is None and time.monotonic() < deadline:
        with suppress(requests.ConnectionError):
            if requests.get(f"{server.address}/{health}", timeout=30).ok:
                return
        time.sleep(0.1)
    raise RuntimeError(f"{server.process.args} did not start.")


def stop(server: Server) -> None:
    if server.process.poll() is None:
        server.process.terminate()
        try:
            server.process.wait(20)
        except psutil.TimeoutExpired:
            server.process.kill()


@contextmanager
def serving(command: Sequence[str] = NNVIZ, port: int | None = None) -> Iterator[Server]:
    port = port or free_port()
    flags = f"--server.address {HOST} --server.port {port} --server.headless true"
    with running([*command, *flags.split(), "--logger.level", "warning"], port) as server:
        yield server


@contextmanager
def serving_files(folder: Path) -> Iterator[Server]:
    """The plainest static host: no compression, no special headers and no rewrites."""
    port = free_port()
    flags = [str(port), "--bind", HOST, "--directory", str(folder)]
    command = [sys.executable, "-m", "http.server", *flags]
    with running(command, port, health="", stderr=subprocess.DEVNULL) as server:
        yield server
