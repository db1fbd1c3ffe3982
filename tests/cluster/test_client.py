"""The Kubernetes client, through `status` and `controller`, with faults before the real API server."""

import json
import os
import signal
import threading
import urllib.parse
from pathlib import Path

import pytest

from support import api_faults, pools, statuses
from support.api_faults import Faults
from support.api_relay import Answer, api_relay
from support.cluster import unscheduled_pod
from support.controller import RULES, scrape, settle, start_controller
from support.pools import ScaleSet
from support.procfs import descendants, is_alive
from support.project import BINARY
from support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("arc_crds")

LATER_PODS = "/pods?limit=500&continue="
RUNNER_PODS = "actions-ephemeral-runner%3DTrue"


@pytest.fixture
def faults():
    return Faults()


@pytest.fixture
def relay(cluster, faults):
    with api_relay(cluster, faults, page_size=3) as environment:
        yield environment


def run_status(namespace, relay, *flags, before=()):
    if namespace.get("ServiceAccount", "viewer") is None:
        namespace.service_account("viewer", [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["list"]}])
    process = namespace.spawn(*before, BINARY, "status", *flags, account="viewer", env=relay)
    return process.popen.wait(200), process.output


def test_a_list_of_several_pages_is_whole_despite_faults_on_each(namespace, faults, relay):
    pool = ScaleSet(namespace)
    for number in range(7):
        pool.add_runner(f"runner-{number}", {"phase": "Pending"})
    in_second_pod = len(json.dumps(namespace.get("Pod", "runner-0"))) * 3 // 2
    rules = [
        faults.add(api_faults.truncate(in_second_pod), LATER_PODS, times=1),
        faults.add(api_faults.throttle(), LATER_PODS, times=1),
        faults.add(api_faults.expire(), LATER_PODS, times=1),
        faults.add(api_faults.fail(), RUNNER_PODS, times=1),
        faults.add(api_faults.drop(), RUNNER_PODS, times=1),
        faults.add(api_faults.truncate(in_second_pod), RUNNER_PODS, times=1),
    ]
    code, output = run_status(namespace, relay)
    assert code == 0 and " 7 starting\n" in output, output
    assert [rule.used for rule in rules] == [1] * len(rules)


def test_a_server_that_never_answers_ends_in_a_timeout(namespace, faults, relay):
    over = threading.Event()
    faults.add(api_faults.black_hole(over))
    code, output = run_status(namespace, relay, "--timeout=1s")
    over.set()
    assert code == 1 and "did not answer in full within 1s" in output


def test_a_cluster_without_arc_is_called_that(namespace, faults, relay):
    faults.add(lambda *_: Answer(404, b"404 page not found\n"), "/apis/actions.")
    code, output = run_status(namespace, relay)
    assert code == 0 and "CRDs are not installed" in output


def test_ten_thousand_pods_and_an_oversized_one_list_within_15_megabytes(namespace, faults, relay):
    environment = [{"name": f"VARIABLE_{number}", "value": "x" * 60} for number in range(30)]
    pool = ScaleSet(namespace)
    pool.add_runner("name", unscheduled_pod("", {"env": environment})["spec"])
    model = pool.set_pod_status("name", statuses.listening())
    text = json.dumps(model | {"metadata": model["metadata"] | {"name": "NAME"}})
    assert len(text) > 7000

    def page(request, _):
        start = int(urllib.parse.parse_qs(request.path.split("?")[1]).get("continue", [0])[0])
        items = [text.replace("NAME", f"pod-{number}", 1) for number in range(start, start + 500)]
        if start == 0:
            items.insert(1, json.dumps({"metadata": {"name": "huge"}, "padding": "x" * 20_000_000}))
        metadata = json.dumps({"resourceVersion": "1", "continue": str(start + 500) if start < 9500 else ""})
        return Answer(200, f'{{"kind":"PodList","metadata":{metadata},"items":[{",".join(items)}]}}'.encode())

    faults.add(page, RUNNER_PODS)
    code, output = run_status(namespace, relay, "--timeout=0", before=("prlimit", "--data=15000000"))
    assert code == 0 and " 10000 idle" in output, output
    assert "skipped huge: it is larger than the limit of 4 MiB" in output


def test_what_happened_while_a_watch_was_lost_is_found_by_a_new_list(namespace, faults, relay):
    pool = ScaleSet(namespace)
    pool.add_runner("fails", statuses.listening())
    pool.add_runner("vanishes", statuses.verdict())
    namespace.patch(pool.runner_kind, "vanishes", {"metadata": {"annotations": {pools.IGNORE: "true"}}})
    deaf, over = threading.Event(), threading.Event()

    def lose_events(pieces):
        for piece in pieces:
            if deaf.is_set():
                over.wait(200)
                return
            yield piece

    watches = faults.add(api_faults.spoil(lose_events), "watch=")
    controller = start_controller(namespace, env=relay)

    def runners():
        lines = scrape(namespace, controller).splitlines()
        return sum(int(line.split()[-1]) for line in lines if line.startswith("runner_supervisor_runners{"))

    wait_until(lambda: runners() == 2 and watches.used >= 10, "both runners, and every watch")
    deaf.set()
    pool.set_pod_status("fails", statuses.verdict())
    namespace.patch(pool.runner_kind, "vanishes", {"metadata": {"finalizers": None}})
    namespace.delete(pool.runner_kind, "vanishes")
    namespace.delete("Pod", "vanishes")
    faults.clear()
    expired = [faults.add(api_faults.expire(), f"/{kind}?watch=", 1) for kind in ("pods", "ephemeralrunners")]
    over.set()
    pool.wait_retired("fails")
    wait_until(lambda: runners() == 0, "the vanished runner to be forgotten")
    assert all(rule.used for rule in expired)


def test_the_controller_does_its_work_through_a_mix_of_faults(namespace, faults, relay):
    pool = ScaleSet(namespace)
    pool.add_runner("working", statuses.busy())
    faults.add(api_faults.at_random(seed=1, share=0.25))
    start_controller(namespace, "--breaker-threshold=0", env=relay)
    names = [f"dead-{number}" for number in range(4)]
    for name in names:
        pool.add_runner(name, statuses.verdict())
    for name in names:
        pool.wait_retired(name)
        pools.wait_event(namespace, pool.runner_kind, name, "RegistrationRejected")
    assert [each["metadata"]["name"] for each in pool.live_runners()] == ["working"]


def test_a_rotated_token_is_used_at_once(namespace):
    pool = ScaleSet(namespace)
    controller = start_controller(namespace)
    namespace.service_account("successor", RULES, cluster_wide=True)
    (controller.folder / "next").write_text(namespace.token("successor") + "\n")
    (controller.folder / "next").replace(controller.folder / "token")
    pool.add_runner("dead", statuses.verdict())
    pool.wait_retired("dead")
    user = f"system:serviceaccount:{namespace.name}:successor"
    wait_until(lambda: "delete" in [each["verb"] for each in namespace.cluster.audit(user)], "its deletion")


def test_kubectl_describe_shows_an_event_once_however_many_controllers_saw_it(namespace):
    pool = ScaleSet(namespace)
    pool.add_runner("dead", statuses.verdict())
    for _ in range(2):
        controller = start_controller(namespace, "--dry-run")
        pools.wait_event(namespace, "Pod", "dead", "RegistrationRejected")
        controller.stop()
    described = namespace.kubectl("describe", "pod", "dead")
    [line] = [line for line in described.splitlines() if "RegistrationRejected" in line]
    assert line.split()[:2] == ["Warning", "RegistrationRejected"] and "runner-supervisor" in line


def test_kubectl_is_restarted_when_it_dies_and_dies_with_us_leaving_nothing(namespace, tmp_path_factory):
    folder = tmp_path_factory.mktemp("t")
    command = [BINARY, "controller", "-n", namespace.name, "--metrics-address=:0"]
    controller = namespace.spawn(*command, env={"TMPDIR": str(folder)})
    controller.wait_for_output("watching runners")
    [first] = descendants(controller.popen.pid)
    assert str(folder).encode() in Path(f"/proc/{first}/cmdline").read_bytes()
    os.kill(first, signal.SIGKILL)
    settle(namespace)
    [second] = descendants(controller.popen.pid)
    controller.stop(signal.SIGKILL)
    wait_until(lambda: not is_alive(second), "kubectl to end")
    assert list(folder.iterdir()) == []
