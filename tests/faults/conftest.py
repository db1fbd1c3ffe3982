"""Fixtures for the fault tests, beside those of the process tests."""

import pytest

from process.conftest import as_pid_1, ipv6_listener, runner, serve, socket_path, supervise  # noqa: F401
from support.certificates import Authority
from support.faulty_api import FaultyApi
from support.injector import Injector


@pytest.fixture
def injector(tmp_path):
    return Injector(tmp_path / "faults")


@pytest.fixture(scope="session")
def credentials(tmp_path_factory):
    authority = Authority(tmp_path_factory.mktemp("api") / "authority")
    return authority.certificate, authority.issue("IP:127.0.0.1,IP:::1")


@pytest.fixture
def closed_api(tmp_path, credentials, request):
    host = getattr(request, "param", "127.0.0.1")
    if ":" in host:
        request.getfixturevalue("ipv6_listener")  # which skips the test where there is no IPv6
    made = FaultyApi(tmp_path / "account", *credentials, host)
    yield made
    made.close()


@pytest.fixture
def api(closed_api):
    closed_api.open()
    return closed_api
