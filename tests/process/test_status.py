"""How `status` reaches an API server, where no cluster is needed to tell."""

import json
import shutil
import socket
import subprocess

import pytest

from support.certificates import Authority
from support.endpoints import WebServer
from support.project import BINARY


@pytest.fixture
def account(tmp_path):
    (tmp_path / "token").write_text("the-token\n")
    (tmp_path / "namespace").write_text("home")
    return tmp_path


@pytest.fixture
def server(account, serve, ipv6_listener):
    authority = Authority(account / "authority")
    shutil.copy(authority.certificate, account / "ca.crt")
    made = serve(WebServer, 200, certificate=authority.issue("IP:::1"), listener=ipv6_listener)
    made.body = json.dumps({"kind": "List", "metadata": {"resourceVersion": "1"}}).encode()
    return made


def status(*flags, **environment):
    environment = {"PATH": "/nowhere", **environment}
    return subprocess.run(
        [BINARY, "status", *flags], env=environment, capture_output=True, text=True, timeout=120
    )


def in_pod(server, account, **environment):
    address = {"KUBERNETES_SERVICE_HOST": "::1", "KUBERNETES_SERVICE_PORT": str(server.port)}
    return status("--service-account-dir", account, **address, **environment)


def test_in_a_pod_it_reaches_an_ipv6_server_past_the_proxy_variables(server, account):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        result = in_pod(server, account, https_proxy=proxy, HTTPS_PROXY=proxy, ALL_PROXY=proxy)
    assert result.returncode == 0 and "no runner pools in namespace home" in result.stderr
    assert server.requests and all("Bearer the-token\r\n" in head for head in server.requests)


def test_a_server_that_the_pods_ca_did_not_sign_never_sees_the_token(server, account):
    trusted_elsewhere = str(account / "authority/ca.pem")
    shutil.copy(Authority(account / "stranger").certificate, account / "ca.crt")
    result = in_pod(server, account, SSL_CERT_FILE=trusted_elsewhere, CURL_CA_BUNDLE=trusted_elsewhere)
    assert result.returncode == 1 and "certificate" in result.stderr
    assert server.connections and server.requests == []


def test_a_missing_kubectl_is_named():
    result = status()
    assert (result.returncode, result.stderr) == (
        1,
        "runner-supervisor: error: cannot use kubectl: it is not on PATH\n",
    )


def test_a_pod_with_no_token_and_no_kubectl_is_told_of_both(tmp_path):
    result = status("--service-account-dir", tmp_path, KUBERNETES_SERVICE_HOST="127.0.0.1")
    assert f"{tmp_path}/token" in result.stderr and "not on PATH" in result.stderr


@pytest.mark.parametrize("flags", [("-o", "yaml"), ("-n", "a/b"), ("--timeout", "soon")])
def test_a_bad_value_is_bad_usage(flags):
    result = status(*flags)
    assert result.returncode == 64 and flags[1] in result.stderr
