"""Runners that fail before their runner container starts, on the real kubelet."""

import pytest

from support.cluster import TEST_IMAGE, pod
from support.controller import settle, start_controller, writes
from support.kube_api import container_status
from support.pools import ScaleSet, is_deleting, wait_event
from support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("arc_crds")

SLEEP = ["sh", "-c", "trap 'exit 0' TERM; sleep 3600 & wait"]
COMPLAIN = ["sh", "-c", "echo no route to the cache >/dev/termination-log; exit 3"]


def with_init(command, fields=None, **spec):
    init = {"name": "setup", "image": TEST_IMAGE, "command": command, **(fields or {})}
    return pod("", SLEEP, initContainers=[init], **spec)["spec"]


def with_runner(**fields):
    return pod("", SLEEP, fields)["spec"]


MISSING_KEY = [{"name": "X", "valueFrom": {"secretKeyRef": {"name": "absent", "key": "x"}}}]

# The pod, the reason, and what the message must hold.
DEAD = {
    "start-error": (
        with_init(["/no/such/program"]),
        "InitContainerFailed",
        ['"setup"', "StartError", "exit code 128", "/no/such/program"],
    ),
    "exit-code": (
        with_init(COMPLAIN),
        "InitContainerFailed",
        ['"setup"', "exit code 3", "no route to the cache"],
    ),
    "step": (
        with_init(["runner-supervisor", "step", "--", "ln", "-sf", "/a", "/no/such/folder/b"]),
        "InitStepFailed",
        ['"setup"', "exit code 1", "ln: /no/such/folder/b: No such file or directory"],
    ),
}
NEVER_STARTED = {
    "looping-init": (
        with_init(COMPLAIN, restartPolicy="OnFailure"),
        "InitContainerFailed",
        ['"setup"', "exit code 3", "no route to the cache"],
    ),
    "looping-sidecar": (
        with_init(COMPLAIN, {"restartPolicy": "Always", "startupProbe": {"exec": {"command": ["false"]}}}),
        "SidecarFailed",
        ['"setup"', "exit code 3", "no route to the cache"],
    ),
    "invalid-image": (with_runner(image="UPPER_CASE"), "ImagePullFailed", ["InvalidImageName"]),
    "absent-image": (
        with_init(SLEEP, {"image": "local/absent:1", "imagePullPolicy": "Never"}),
        "ImagePullFailed",
        ['"setup"', "local/absent:1"],
    ),
    "config-error": (with_runner(env=MISSING_KEY), "ContainerConfigError", ['secret "absent" not found']),
}


def assert_failed_with(namespace, pool, name, reason, words):
    status = namespace.wait(
        "EphemeralRunner", name, lambda runner: is_deleting(runner) and runner["status"]["phase"] == "Failed"
    )["status"]
    assert status["reason"] == reason
    events = [wait_event(namespace, kind, name, reason) for kind in ("Pod", "EphemeralRunner")]
    for message in (status["message"], *(event["message"] for event in events)):
        assert all(word in message for word in [*words, "node: node"]), message
    pool.wait_event(reason)


def test_a_failed_init_container_leaves_its_runner_failed_and_then_deleted(namespace):
    pool = ScaleSet(namespace)
    start_controller(namespace)
    for name, (spec, _, _) in DEAD.items():
        pool.add_runner(name, spec)
    for name, (_, reason, words) in DEAD.items():
        assert_failed_with(namespace, pool, name, reason, words)
        namespace.wait_condition(name, "runner-supervisor/Healthy", "False", reason)
        steps = [
            line for line in writes(namespace) if line.endswith(f" {name}") and "ephemeralrunners" in line
        ]
        assert steps[0] == f"patch ephemeralrunners/status {name}"
        assert steps[-1] == f"delete ephemeralrunners {name}"


def test_a_runner_that_might_yet_start_is_deleted_before_it_is_called_failed(namespace):
    pool = ScaleSet(namespace)
    start_controller(namespace, "--breaker-threshold=0")
    for name, (spec, _, _) in NEVER_STARTED.items():
        pool.add_runner(name, spec)
    for name, (_, reason, words) in NEVER_STARTED.items():
        assert_failed_with(namespace, pool, name, reason, words)
        stored = namespace.get("Pod", name)
        assert stored["status"]["phase"] == "Pending"
        assert not is_deleting(stored), "only ARC may touch the pod, once GitHub has agreed"
        last = [line for line in writes(namespace) if line.endswith(f" {name}")][-1]
        assert last == f"patch ephemeralrunners/status {name}"


def test_an_image_that_cannot_be_pulled_fails_its_runner(namespace):
    pool = ScaleSet(namespace)
    pool.add_runner("runner", with_runner(image="127.0.0.1:1/absent:1"))
    namespace.wait(
        "Pod", "runner", lambda p: "Pull" in container_status(p, "runner")["state"]["waiting"]["reason"]
    )
    start_controller(namespace, "--startup-timeout=1s")
    assert_failed_with(namespace, pool, "runner", "ImagePullFailed", ["127.0.0.1:1/absent:1"])


def test_a_hung_init_container_is_named_at_the_startup_deadline(namespace):
    pool = ScaleSet(namespace)
    pool.add_runner("runner", with_init(SLEEP))
    namespace.wait("Pod", "runner", lambda stored: container_status(stored, "setup")["state"]["running"])
    start_controller(namespace, "--startup-timeout=5s")
    assert_failed_with(namespace, pool, "runner", "StartupTimeout", ['init container "setup" did not finish'])


def test_a_failure_seen_only_in_last_state_fails_the_runner(namespace):
    pool = ScaleSet(namespace)
    start_controller(namespace)
    stored = pool.add_runner("runner", None, {"phase": "Pending"})
    pool.add_pod(stored, with_init(["x"], restartPolicy="OnFailure", schedulerName="none"))
    setup = {
        "name": "setup",
        "restartCount": 4,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {
            "terminated": {"exitCode": 128, "reason": "StartError", "message": "exec: x: not found"}
        },
    }
    pool.set_pod_status("runner", {"initContainerStatuses": [setup]})
    status = pool.wait_retired("runner")["status"]
    assert status["reason"] == "InitContainerFailed"
    assert all(word in status["message"] for word in ("setup", "StartError", "128", "exec: x: not found"))


def test_an_init_failure_with_a_job_assigned_is_cleaned_up_and_not_counted(namespace):
    pool = ScaleSet(namespace)
    start_controller(namespace, "--breaker-threshold=1")
    pool.add_runner("runner", with_init(COMPLAIN), {"jobId": "1234"})
    assert_failed_with(namespace, pool, "runner", "InitContainerFailed", ["exit code 3"])
    assert wait_until(pool.state, "the pool's annotation")["failures"] == 0


def test_a_reason_that_arc_blanks_is_put_back(namespace):
    pool = ScaleSet(namespace)
    start_controller(namespace, "--breaker-threshold=1")
    pool.add_runner("runner", with_init(COMPLAIN))
    before = wait_until(pool.parked, "a parked runner")[0]["status"]
    pool.set_status("runner", {"phase": "Pending", "reason": "", "message": ""})
    namespace.wait("EphemeralRunner", "runner", lambda runner: runner["status"] == before)


def test_a_retried_init_container_and_a_sidecar_killed_at_shutdown_are_no_failures(namespace):
    pool = ScaleSet(namespace)
    start_controller(namespace)
    once = ["sh", "-c", "test -e /state/tried || { touch /state/tried; exit 1; }"]
    mount = {"volumeMounts": [{"name": "state", "mountPath": "/state"}]}
    volumes = [{"name": "state", "emptyDir": {}}]
    pool.add_runner("retried", with_init(once, mount, restartPolicy="OnFailure", volumes=volumes))
    finishing = with_init(["sh", "-c", "trap 'exit 9' TERM; sleep 3600 & wait"], {"restartPolicy": "Always"})
    finishing["containers"][0]["command"] = ["sleep", "1"]
    pool.add_runner("finished", finishing)

    retried = namespace.wait("Pod", "retried", lambda stored: stored["status"]["phase"] == "Running")
    assert container_status(retried, "setup")["restartCount"] == 1
    assert namespace.wait_terminated("finished", "setup")["exitCode"] != 0
    settle(namespace)
    assert len(pool.live_runners()) == 2
    assert pool.reasons() == set()
