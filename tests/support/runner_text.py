"""What the real runner prints and reads: its recordings, single lines, and a JIT config."""

import base64
import csv
import json
from collections.abc import Mapping

from support.project import ROOT

RECORDINGS = ROOT / "tests/recordings"
REPLAY = ROOT / "tests/support/replay"
with (RECORDINGS / "expected.tsv").open() as table:
    EXPECTATIONS = list(csv.DictReader(table, delimiter="\t"))

STAMP = "2026-01-02 03:04:05Z"
LISTENING = f"{STAMP}: Listening for Jobs"
JOB_STARTED = f"{STAMP}: Running job: build"
JOB_SUCCEEDED = f"{STAMP}: Job build completed with result: Succeeded"
JOB_FAILED = f"{STAMP}: Job build completed with result: Failed"
NOT_CONFIGURED = "An error occurred: Not configured. Run config.(sh/cmd) to configure the runner."

JIT_VARIABLE = "ACTIONS_RUNNER_INPUT_JITCONFIG"


def record(source: str, message: str, prefix: str = "") -> str:
    """A line of the diagnostic log; with the prefix "RUNNER ", as the official image prints it."""
    return f"[{prefix}{STAMP} INFO {source}] {message}"


def jit_config(files: Mapping[str, object]) -> str:
    """The value of JIT_VARIABLE that gives the runner these JSON files."""

    def encode(value: object) -> str:
        return base64.b64encode(json.dumps(value).encode()).decode()

    return encode({name: encode(content) for name, content in files.items()})
