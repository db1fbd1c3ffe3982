"""What goes wrong in a mixed run. Each fault is a generator: it begins, yields, and ends."""

import contextlib
import itertools
import os
import random
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from support import api_faults
from support.api_relay import Answer, Filter, Interceptor, Request
from support.cluster import NodeProcess
from support.controller import start_controller
from support.github_standin import ACCESS_TOKEN
from support.injector import INJECTED, Injector
from support.mixed_run.fleet import Fleet
from support.outputs import BROKEN_OUTPUTS

Fault = Iterator[None]
HOUR = 3600
# The launcher, to which some are passed on, ignores these.
HARMLESS_SIGNALS = [signal.SIGCHLD, signal.SIGCONT, signal.SIGURG, signal.SIGWINCH]


class Route:
    """The interceptor of the way to the API server. Unlike a rule for requests, it reaches open watches."""

    def __init__(self) -> None:
        self.fault: Interceptor | None = None
        self.open = threading.Event()
        self.open.set()
        self.generation = 0

    def __call__(self, request: Request, forward: Callable[[], int]) -> Answer | Filter | int | None:
        self.open.wait()
        generation = self.generation

        def watch_over(pieces: Iterator[bytes]) -> Iterator[bytes]:
            for piece in pieces:
                self.open.wait()
                if generation != self.generation:
                    yield piece[: len(piece) // 2]
                    return
                yield piece

        outcome = self.fault(request, forward) if self.fault else forward()
        return watch_over if isinstance(outcome, int) else outcome


class Weather:
    def __init__(self, fleet: Fleet, route: Route, api: dict[str, str], folder: Path) -> None:
        self._fleet = fleet
        self._namespace = fleet.namespace
        self._github = fleet.github
        self._route = route
        self._clock = Injector(folder / "controller-clock")
        self._variables = {**api, **self._clock.environment}
        (folder / "github").mkdir()
        (folder / "github/github_token").write_text(ACCESS_TOKEN)
        self._flags = [
            "--stuck-timeout=2s",
            "--breaker-threshold=2",
            f"--github-credentials={folder / 'github'}",
            f"--github-url={fleet.github.url}",
        ]
        self.signals_sent = 0
        self._outputs = itertools.cycle([[], [], *BROKEN_OUTPUTS.values()])
        self.controller = self._start_controller()

    def _start_controller(self) -> NodeProcess:
        """Three in five have a broken output, but not the first."""
        return start_controller(
            self._namespace,
            *self._flags,
            env=self._variables,
            wait=False,
            binary=INJECTED["static"],
            prefix=next(self._outputs),
        )

    def faults(self, chance: random.Random, may_restart: bool) -> dict[str, Fault]:
        """Each can be played once. The first word of a name says which faults would hide one another."""
        skew = chance.choice([-24 * HOUR, -HOUR, HOUR, 24 * HOUR])
        return {
            **({"API restarted": self._restart_api()} if may_restart else {}),
            "API black-holed": self._black_hole(),
            "API 429": self._answer(api_faults.throttle()),
            "API 500": self._answer(api_faults.fail()),
            "API 410": self._answer(api_faults.expire()),
            "API truncated": self._answer(api_faults.truncate(chance.randrange(1, 600))),
            "API flaky": self._answer(api_faults.at_random(chance.randrange(1000), 0.4)),
            "GitHub down": self._github_down(),
            "GitHub slow": self._set(self._github.state, "delay", 20),
            "GitHub rate limited": self._set(self._github.state, "rate_limited", True),
            "controller killed": self._kill_controller(),
            "controller paused": self._pause_controller(),
            "two controllers": self._second_controller(),
            "controller's clock": self._skew(self._clock, skew),
            "pods' clock": self._skew(self._fleet.clock, -skew),
            "pods' memory": self._famine(),
            "pods' signals": self._signal_storm(),
        }

    def _restart_api(self) -> Fault:
        self._namespace.cluster.restart_api("Pod", "EphemeralRunner", "Runner")
        yield

    def _black_hole(self) -> Fault:
        self._route.open.clear()
        yield
        self._route.open.set()

    def _answer(self, fault: Interceptor) -> Fault:
        self._route.fault = fault
        self._route.generation += 1
        yield
        self._route.fault = None

    def _github_down(self) -> Fault:
        self._github.begin_outage()
        yield
        self._github.end_outage()

    def _set(self, target: object, name: str, value: Any) -> Fault:
        before = getattr(target, name)
        setattr(target, name, value)
        yield
        setattr(target, name, before)

    def _kill_controller(self) -> Fault:
        self.check()
        self.controller.kill()
        self.controller = self._start_controller()
        yield

    def _pause_controller(self) -> Fault:
        paused = self.controller
        paused.popen.send_signal(signal.SIGSTOP)
        yield
        paused.popen.send_signal(signal.SIGCONT)

    def _second_controller(self) -> Fault:
        second = self._start_controller()
        yield
        assert second.popen.poll() is None, second.output
        second.kill()

    def _skew(self, clock: Injector, seconds: int) -> Fault:
        clock.set_clock(seconds)
        yield
        clock.set_clock(0)

    def _famine(self) -> Fault:
        starving = self._fleet.connected()
        for runner in starving:
            runner.injector.begin_famine()
        yield
        for runner in starving:
            runner.injector.end_famine()

    def _signal_storm(self) -> Fault:
        over = threading.Event()

        def blow() -> None:
            while not over.wait(0.1):
                for pid in self._fleet.supervisors():
                    with contextlib.suppress(ProcessLookupError):
                        for number in HARMLESS_SIGNALS * 50:
                            os.kill(pid, number)
                        self.signals_sent += 50 * len(HARMLESS_SIGNALS)

        threading.Thread(target=blow, daemon=True).start()
        yield
        over.set()

    def check(self) -> None:
        assert self.controller.popen.poll() is None, self.controller.output


def play(faults: list[Fault], seconds: float, meanwhile: Callable[[], None]) -> None:
    """Lets the faults overlap for that long."""
    for fault in faults:
        next(fault)
    end = time.monotonic() + seconds
    try:
        while True:
            meanwhile()
            time.sleep(1)
            if time.monotonic() >= end:
                return
    finally:
        for fault in reversed(faults):
            next(fault, None)
