"""--wait-for on the real kubelet."""

import tempfile
from pathlib import Path

import pytest

from support import pools
from support.cluster import TEST_IMAGE, pod
from support.endpoints import unix_server
from support.runner_text import LISTENING

HEALTHY = "runner-supervisor/Healthy"
REGISTERED = "runner-supervisor/Registered"


@pytest.fixture
def socket_folder(cluster):
    """On the node, where a pod can mount it."""
    with tempfile.TemporaryDirectory(dir=cluster.state) as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


def test_a_runner_waits_for_docker_and_fails_when_it_goes_for_good(namespace, socket_folder):
    pools.add_runner_account(namespace)
    flags = ["--wait-for=docker:/dind/docker.sock", "--hang-timeout=2s", "--hold=0"]
    namespace.apply(
        pod(
            "runner",
            ["runner-supervisor", "run", *flags, "--", *pools.PRINT_AND_WAIT, LISTENING],
            {"volumeMounts": [{"name": "dind", "mountPath": "/dind"}]},
            volumes=[{"name": "dind", "hostPath": {"path": str(socket_folder)}}],
            serviceAccountName="runner",
            securityContext={"runAsUser": 1001},
        )
    )
    waiting = namespace.wait_condition("runner", REGISTERED, "False", "DependencyUnavailable")
    assert "the socket does not exist" in waiting["message"]
    assert "Listening for Jobs" not in namespace.logs("runner")

    docker = unix_server(socket_folder / "docker.sock")
    namespace.wait_condition("runner", REGISTERED, "True")
    docker.close()
    namespace.wait_condition("runner", HEALTHY, "False", "DependencyUnavailable")
    ended = namespace.wait_terminated("runner")
    assert ended["exitCode"] == 70
    assert "nothing listens on the socket" in ended["message"]


def init_container(name, *command, **fields):
    return {"name": name, "image": TEST_IMAGE, "command": list(command), **fields}


def test_an_init_step_waits_for_a_native_sidecar(namespace):
    serve = "sleep 1; mkdir /www; echo up >/www/health; exec httpd -f -p 8080 -h /www"
    targets = ["--wait-for=tcp:localhost:8080", "--wait-for=http://127.0.0.1:8080/health"]
    containers = [
        init_container("service", "sh", "-c", serve, restartPolicy="Always"),
        init_container("wait", "runner-supervisor", "step", *targets),
    ]
    fetch = ["wget", "-qO-", "http://127.0.0.1:8080/health"]
    namespace.apply(pod("runner", fetch, initContainers=containers, terminationGracePeriodSeconds=0))
    assert namespace.wait_terminated("runner")["exitCode"] == 0
    assert namespace.logs("runner") == "up\n"


def test_an_init_step_that_waits_in_vain_says_so_in_kubectl_describe(namespace):
    step = init_container(
        "wait", "runner-supervisor", "step", "--timeout=1s", "--wait-for=tcp:127.0.0.1:8080"
    )
    namespace.apply(pod("runner", ["true"], initContainers=[step]))
    assert namespace.wait_terminated("runner", "wait")["exitCode"] != 0
    description = namespace.kubectl("describe", "pod", "runner")
    assert "DependencyUnavailable: tcp:127.0.0.1:8080" in description
    assert "Connection refused" in description
