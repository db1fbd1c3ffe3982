"""The static binary's resolver is musl's. It must find what the runner's, which is glibc's, finds."""

import pytest

from support.injector import INJECTED
from support.isolation import with_name_server

SETTINGS = ("search empty.test other.test", "options ndots:2 timeout:2")


@pytest.mark.parametrize("build", INJECTED)
@pytest.mark.parametrize(
    ("name", "known", "outcome"),
    [
        pytest.param("git.example", "git.example", (0, "StepSucceeded"), id="after-an-empty-answer"),
        pytest.param("git", "git.other.test", (0, "StepSucceeded"), id="in-a-later-domain"),
        pytest.param("a.b.git", "a.b.git.other.test", (0, "StepSucceeded"), id="with-many-dots"),
        pytest.param("git", "none", (124, "DependencyUnavailable"), id="nowhere"),
    ],
)
def test_a_name_is_found_wherever_glibc_finds_it(supervise, tmp_path, build, name, known, outcome):
    prefix = with_name_server(tmp_path, known, *SETTINGS)
    flags = [f"--wait-for=tcp:{name}:80", f"--timeout={'1s' if outcome[0] else '30s'}"]
    assert supervise("step", *flags, "--", "true", prefix=prefix, binary=INJECTED[build]).outcome() == outcome
