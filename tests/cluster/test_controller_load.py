"""What many failures cost the controller. tests/bench/controller.py has the large runs."""

import signal

import pytest

from support.controller import start_controller
from support.pools import ScaleSet
from support.procfs import descriptors
from support.statuses import exited, running

pytestmark = pytest.mark.usefixtures("arc_crds")


def test_a_burst_of_failures_leaves_few_connections_open(namespace, new_namespace):
    pool = ScaleSet(namespace, size=60)
    names = [f"runner-{number}" for number in range(60)]
    for name in names:
        pool.add_runner(name, running())
    # Two namespaces take more watches than there are idle connections.
    controller = start_controller(namespace, "-n", new_namespace().name, "--breaker-threshold=0").popen
    before = len(descriptors(controller.pid))

    controller.send_signal(signal.SIGSTOP)
    for name in names:
        pool.set_pod_status(name, exited(1))
    controller.send_signal(signal.SIGCONT)
    for name in names:
        pool.wait_retired(name)
        namespace.wait_condition(name, "runner-supervisor/Healthy", "False")

    assert len(descriptors(controller.pid)) - before < 45
