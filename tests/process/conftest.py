"""Fixtures for the tests that run the binary as a process."""

import socket
import tempfile
from pathlib import Path

import pytest

from support.isolation import unshare
from support.scripted_runner import Runner
from support.supervised import Supervised


@pytest.fixture
def supervise(tmp_path):
    """supervise("run", "--", ...) starts the binary; whatever is left of it ends with the test."""
    started = []

    def start(*arguments, **options):
        started.append(Supervised(tmp_path / f"supervised-{len(started)}", arguments, **options))
        return started[-1]

    yield start
    for each in started:
        each.kill()
        if (each.folder / "stderr").stat().st_size < 100_000:
            print(each.stderr)


@pytest.fixture
def runner(tmp_path):
    made = Runner(tmp_path / "runner")
    yield made
    made.close()


@pytest.fixture(scope="session")
def as_pid_1():
    """A prefix that starts a command as PID 1 of a new namespace."""
    return unshare("--pid", "--kill-child", "--mount-proc")


@pytest.fixture
def serve():
    """serve(WebServer, ...) makes a server of support/endpoints.py, which ends with the test."""
    made = []

    def make(kind, *arguments, **options):
        made.append(kind(*arguments, **options))
        return made[-1]

    yield make
    for server in made:
        server.close()


@pytest.fixture
def ipv6_listener():
    try:
        listener = socket.create_server(("::1", 0), family=socket.AF_INET6)
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    with listener:
        yield listener


@pytest.fixture
def socket_path():
    """pytest's own folders are too long for a socket's address."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "docker.sock")
