"""The controller on a node whose clock is wrong, or is stepped while it runs."""

import pytest

from support import pools, statuses
from support.controller import settle, start_controller
from support.injector import INJECTED, Injector

pytestmark = pytest.mark.usefixtures("arc_crds")


@pytest.mark.parametrize("when", ["before", "afterwards"])
def test_a_clock_that_is_a_day_ahead_makes_no_starting_pod_late(namespace, new_node, tmp_path, when):
    clock = Injector(tmp_path / "faults")
    pool = pools.ScaleSet(namespace)
    clock.set_clock(86400 if when == "before" else 0)
    starting = statuses.running(state={"waiting": {"reason": "ContainerCreating"}}) | {"phase": "Pending"}
    pool.add_runner("starting", starting, node=new_node())
    start_controller(namespace, env=clock.environment, binary=INJECTED["static"])
    settle(namespace, "first")
    clock.set_clock(86400)
    namespace.patch("Pod", "starting", {"metadata": {"annotations": {"looked-at": "again"}}})
    settle(namespace, "second")
    assert pools.our_events(namespace, "Pod", "starting") == []
    assert not pools.is_deleting(pool.runner("starting"))
