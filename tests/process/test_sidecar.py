"""`sidecar`, from the diagnostic log alone and with the runner's processes in view."""

import shutil

import pytest

from support.runner_text import JOB_STARTED, JOB_SUCCEEDED, LISTENING, NOT_CONFIGURED, RECORDINGS, record

STARTED = [
    record("Listener", "Runner is built for Linux"),
    record("CommandSettings", "Command 'run': 'True'"),
]
IS_LISTENING = record("Terminal", f"WRITE LINE: {LISTENING}")
JOB = record("Terminal", f"WRITE LINE: {JOB_STARTED}")
COMPLETED = record("Terminal", f"WRITE LINE: {JOB_SUCCEEDED}")


def exited(code):
    return record("Listener", f"Runner execution has finished with return code {code}")


@pytest.fixture
def diag(tmp_path):
    return tmp_path / "_diag"


def write(diag, number, *lines, end="\n"):
    diag.mkdir(exist_ok=True)
    with (diag / f"Runner_20260102-0304{number:02}-utc.log").open("a") as log:
        log.write("\n".join(lines) + end)


@pytest.fixture
def sidecar(supervise, as_pid_1, diag):
    """Alone in its PID namespace, as in a pod without shareProcessNamespace."""
    return lambda *flags: supervise("sidecar", "--diag-dir", diag, *flags, prefix=as_pid_1)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("notconfigured.run", "NotConfigured"),
        ("deleted.run", "RegistrationDeleted"),
        ("session404.run", "RegistrationDeleted"),
        ("dns.run", "DNSFailure"),
        ("tls.run", "TLSFailure"),
        ("job-ok.run", "JobCompleted"),
    ],
)
def test_a_recorded_log_gets_its_verdict_and_exit_0(sidecar, diag, name, reason):
    shutil.copytree(RECORDINGS / "diag" / name, diag)
    seconds = "60" if name == "job-ok.run" else "2"
    assert sidecar("--registration-timeout", seconds, "--outage-timeout", seconds).outcome() == (0, reason)


def test_a_runner_that_writes_no_log_times_out(sidecar):
    process = sidecar("--registration-timeout", "1s")
    assert process.outcome() == (0, "RegistrationTimeout")
    assert process.message.fields["runner"] == "running"


def test_logs_are_followed_as_they_appear_split_and_roll_over(sidecar, diag):
    process = sidecar()
    process.wait_for_cause("Registering")
    write(diag, 1, *STARTED, IS_LISTENING[:-5], end="")
    assert process.stays_up(1.5)
    write(diag, 1, IS_LISTENING[-5:])
    process.wait_until_ready()
    write(diag, 2, JOB)
    assert process.stays_up(0.5)
    write(diag, 3, COMPLETED, exited(0))
    assert process.outcome() == (0, "JobCompleted")


def test_an_old_failure_is_outweighed_by_a_newer_listener(sidecar, diag):
    write(diag, 1, *STARTED, record("Terminal", f"WRITE ERROR: {NOT_CONFIGURED}"))
    write(diag, 2, *STARTED, IS_LISTENING)
    process = sidecar()
    process.wait_until_ready()
    assert process.stays_up(2)


def test_a_restarted_listener_has_to_register_again(sidecar, diag):
    write(diag, 1, *STARTED, IS_LISTENING)
    process = sidecar("--registration-timeout", "2s")
    process.wait_until_ready()
    write(diag, 2, *STARTED)
    assert process.outcome() == (0, "RegistrationTimeout")


def test_the_end_of_config_sh_is_not_the_end_of_the_runner(sidecar, diag):
    write(diag, 1, STARTED[0], record("CommandSettings", "Command 'configure': 'True'"), exited(0))
    assert sidecar().stays_up(3)


def test_a_job_name_that_imitates_the_end_does_not_end_the_watch(sidecar, diag):
    renewed = record("JobDispatcher", "Successfully renew job x")
    write(diag, 1, *STARTED, IS_LISTENING, JOB, NOT_CONFIGURED, COMPLETED, exited(0), renewed)
    process = sidecar()
    assert process.stays_up(7)
    assert process.probe()[0] == 0


def test_a_finished_runner_is_not_outlived_for_the_hold(sidecar, diag):
    shutil.copytree(RECORDINGS / "diag/deleted.run", diag)
    assert sidecar("--hold", "1h").outcome() == (0, "RegistrationDeleted")


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ([], "Stopped"),
        ([JOB], "Stopped"),
        ([JOB, COMPLETED], "JobCompleted"),
        ([exited(1)], "ListenerFailed"),
    ],
)
def test_sigterm_ends_it_with_0_and_what_the_log_says(sidecar, diag, lines, reason):
    write(diag, 1, *STARTED, IS_LISTENING)
    process = sidecar()
    process.wait_until_ready()
    write(diag, 1, *lines)
    process.terminate_inside()
    assert process.outcome() == (0, reason)


@pytest.fixture
def beside_runner(supervise, as_pid_1, runner):
    """The runner and the sidecar share a PID namespace, whose PID 1 is neither."""
    script = f'{runner.folder}/launch hidden & "$@"; exit $?'
    process = supervise(
        "sidecar", "--diag-dir", runner.folder / "_diag", prefix=[*as_pid_1, "bash", "-mc", script, "-"]
    )
    runner.do()
    return process


def test_a_worker_process_means_busy_and_its_end_is_noticed(beside_runner, runner):
    runner.do("worker")
    beside_runner.wait_until_ready()
    runner.log("Terminal", f"WRITE ERROR: {NOT_CONFIGURED}")
    assert beside_runner.stays_up(2)
    runner.send("stop-worker", "exit 0")
    assert beside_runner.outcome() == (0, "JobCompleted")


def test_a_listener_that_vanishes_without_a_word_has_crashed(beside_runner, runner):
    runner.log("Terminal", f"WRITE LINE: {LISTENING}")
    beside_runner.wait_until_ready()
    runner.send("exit 134")
    assert beside_runner.outcome() == (0, "ListenerCrashed")
