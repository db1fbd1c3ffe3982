"""The controller as a service: its metrics, its rate limit, and a cluster that changes under it."""

import contextlib
import os
import signal
from datetime import datetime

import pytest

from support import pools, statuses
from support.cluster import Namespace, own_cluster
from support.controller import ACCOUNT, RULES, audited_requests, scrape, settle, start_controller
from support.outputs import BROKEN_OUTPUTS
from support.pools import RunnerDeployment, ScaleSet
from support.project import BINARY
from support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("arc_crds")


def test_the_metrics_tell_what_happened_and_pass_promtool(namespace):
    pool, healthy = ScaleSet(namespace), ScaleSet(namespace, "healthy")
    controller = start_controller(namespace, "--breaker-threshold=2")
    healthy.add_runner("good", statuses.listening())
    pool.add_runner("first", statuses.verdict("NotConfigured"))
    pool.wait_retired("first")
    pool.add_runner("starting", statuses.starting())
    pool.add_runner("second", statuses.verdict("FromAnotherRelease"))
    labels = f'namespace="{namespace.name}",pool='
    expected = [
        f'failures_total{{{labels}"pool",reason="NotConfigured"}} 1',
        f'failures_total{{{labels}"pool",reason="Unknown"}} 1',
        f'actions_total{{{labels}"pool",action="delete",result="done"}} 1',
        f'actions_total{{{labels}"pool",action="park",result="done"}} 1',
        f'breaker_open{{{labels}"pool"}} 1',
        f'breaker_open{{{labels}"healthy"}} 0',
        f'runners{{{labels}"pool",state="parked"}} 1',
        f'runners{{{labels}"healthy",state="listening"}} 1',
        f'registration_seconds_count{{{labels}"healthy"}} 1',
        "events_lost_total 0",
    ]

    def complete():
        text = scrape(namespace, controller)
        return all(f"runner_supervisor_{line}\n" in text for line in expected) and text

    namespace.cluster.run("promtool", "check", "metrics", stdin=wait_until(complete, "every metric"))
    assert pool.runner("second")["status"]["reason"] == "FromAnotherRelease"
    assert scrape(namespace, controller, "/healthz")
    assert scrape(namespace, controller, "/readyz")


def test_many_failures_at_once_are_all_recorded_within_the_rate_limit(namespace):
    count, rate = 30, 10
    pool = ScaleSet(namespace, size=count)
    for index in range(count):
        pool.add_runner(f"runner-{index}", statuses.verdict())
    start_controller(namespace, f"--rate-limit={rate}", "--breaker-threshold=0")
    wait_until(lambda: not pool.live_runners(), "every runner to be retired")

    kinds = [
        event["involvedObject"]["kind"]
        for event in namespace.items("Event", fields="reason=RegistrationRejected")
    ]
    assert [kinds.count(kind) for kind in ("Pod", "EphemeralRunner", pool.kind)] == [count, count, 1]
    wait_until(lambda: pool.wait_event("RegistrationRejected")["count"] == count, "the pool's count")
    audit = audited_requests(namespace)
    entries = [
        each
        for each in audit
        if each.get("objectRef", {}).get("resource") == "ephemeralrunners" and each["objectRef"].get("name")
    ]
    times = [datetime.fromisoformat(each["requestReceivedTimestamp"]) for each in audit]
    destructive = sum(each["verb"] != "get" for each in entries)
    assert destructive <= rate * (1 + (max(times) - min(times)).total_seconds())


def test_outside_a_cluster_it_goes_through_kubectl(namespace):
    pool = ScaleSet(namespace)
    pool.add_runner("dead", statuses.verdict())
    controller = namespace.spawn(
        BINARY, "controller", "--namespace", namespace.name, "--metrics-address=127.0.0.1:0"
    )
    pool.wait_retired("dead")
    assert controller.stop() == 0


@pytest.mark.timeout(600)
def test_it_finds_crds_that_appear_later_and_outlives_a_restart_of_the_api_server(tmp_path_factory):
    """The shared cluster can do neither, so this test has its own, and watches all of it."""
    with (
        own_cluster(tmp_path_factory.mktemp("bare")) as cluster,
        contextlib.ExitStack() as processes,
    ):
        namespace = Namespace(cluster, "runners")
        namespace.service_account(ACCOUNT, RULES, cluster_wide=True)
        controller = namespace.spawn(BINARY, "controller", "--metrics-address=:0", account=ACCOUNT)
        processes.callback(controller.kill)
        controller.wait_for_output("watching runners")
        assert scrape(namespace, controller, "/readyz")

        pools.install_crds(cluster)
        pool, legacy = ScaleSet(namespace), RunnerDeployment(namespace)
        pool.add_runner("dead", statuses.verdict())
        legacy.add_runner("legacy", statuses.verdict())
        assert pool.wait_retired("dead")["status"]["phase"] == "Failed"
        legacy.wait_retired("legacy")

        pool.add_runner("working", statuses.busy())
        pool.add_runner("fails-later", statuses.listening())
        cluster.restart_api("Pod", pool.runner_kind)
        pool.set_pod_status("fails-later", statuses.verdict())
        pool.wait_retired("fails-later")
        assert [each["metadata"]["name"] for each in pool.live_runners()] == ["working"]


@pytest.mark.parametrize("output", BROKEN_OUTPUTS)
def test_a_log_that_goes_nowhere_stops_nothing(namespace, output):
    pool = ScaleSet(namespace)
    controller = start_controller(namespace, wait=False, prefix=BROKEN_OUTPUTS[output])
    pool.add_runner("dead", statuses.verdict())
    pool.wait_retired("dead")
    assert scrape(namespace, controller, "/healthz")
    assert controller.stop() == 0


def test_a_log_that_is_read_again_says_how_many_lines_it_lost(namespace):
    pool = ScaleSet(namespace)
    controller = start_controller(namespace, wait=False, prefix=BROKEN_OUTPUTS["unread"])
    pool.add_runner("dead", statuses.verdict())
    pool.wait_retired("dead")
    with open(os.open(f"/proc/{controller.popen.pid}/fd/2", os.O_RDONLY), "rb") as log:
        assert log.read(65536) == bytes(65536)
        assert controller.stop() == 0
        first, *rest = log.read().decode().splitlines()
    assert first.endswith("lines of this log were dropped, as nothing was reading it")
    assert any("stopping" in line for line in rest)


@pytest.mark.parametrize(("prefix", "stops"), [([], True), (["nohup"], False)])
def test_a_hang_up_is_a_request_to_stop_except_under_nohup(namespace, prefix, stops):
    controller = start_controller(namespace, prefix=prefix)
    controller.popen.send_signal(signal.SIGHUP)
    if stops:
        assert controller.popen.wait(60) == 0
    else:
        settle(namespace)
    assert ("releasing any parked runners" in controller.output) == stops
