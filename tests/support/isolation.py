"""Prefixes that start a command in namespaces of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.project import ROOT, Argument

# Leaves loopback as the only network, and takes the resolver's settings from the folder $1.
PRIVATE_RESOLVER = """
ip link set lo up && mount --bind "$1/resolv.conf" /etc/resolv.conf &&
  mount --bind "$1/nsswitch.conf" /etc/nsswitch.conf && shift && exec "$@"
"""


def unshare(*options: str) -> list[Argument]:
    """Skips the test where the machine does not allow it, but fails it in CI."""
    prefix: list[Argument] = ["unshare", *([] if os.geteuid() == 0 else ["--map-root-user"]), *options]
    trial = subprocess.run([*prefix, "true"], capture_output=True, text=True)
    if trial.returncode != 0:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"this machine refuses `unshare {' '.join(options)}`: {trial.stderr.strip()}")
    return prefix


def with_name_server(folder: Path, known: str, *settings: str) -> list[Argument]:
    """In a network where support/name_server.py is the only one. `settings` are lines of resolv.conf."""
    (folder / "resolv.conf").write_text("\n".join(["nameserver 127.0.0.1", *settings, ""]))
    (folder / "nsswitch.conf").write_text("hosts: dns\n")
    server: list[Argument] = [sys.executable, ROOT / "tests/support/name_server.py", known]
    return [*unshare("--net", "--mount"), "sh", "-c", PRIVATE_RESOLVER, "sh", folder, *server]
