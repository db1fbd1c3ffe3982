"""Secrets that a step or a launcher prints reach no message or log line of ours."""

import pytest

from support.runner_text import JIT_VARIABLE, jit_config

KEY_PART = "c2VjcmV0LWtleS1tYXRlcmlhbC0wMTIzNDU2Nzg5"
JIT_CONFIG = jit_config({".runner": {"agentId": 1}, ".credentials_rsaparams": {"d": KEY_PART}})
ENVIRONMENT = {
    "RUNNER_TOKEN": "plain-registration-value",
    JIT_VARIABLE: JIT_CONFIG,
    "https_proxy": "http://user:pass%40phrase@127.0.0.1:9",
}


@pytest.mark.parametrize(
    ("script", "secret"),
    [
        ('echo "got $RUNNER_TOKEN"', "plain-registration-value"),
        ('echo "$ACTIONS_RUNNER_INPUT_JITCONFIG" | fold -w 40', JIT_CONFIG[80:100]),
        (f"echo the key is {KEY_PART}", KEY_PART[:20]),
        ('echo "via $https_proxy"', "pass%40phrase"),
        ("echo bad password pass@phrase", "pass@phrase"),
        ("echo cloning with ghp_" + "a1B2" * 9, "a1B2a1B2"),
        ("printf 'ghs_a1B2a1B2\\033[1ma1B2a1B2a1B2a1B2\\n'", "a1B2a1B2"),
        ("echo 'Authorization: Bearer opaque-value'", "opaque-value"),
        ("echo '+ ./config.sh --token opaque-value'", "opaque-value"),
        ("""echo '{"token": "opaque value"}'""", "opaque"),
        (
            "printf '%s\\n' '-----BEGIN RSA PRIVATE KEY-----' c2hvcnQ= '-----END RSA PRIVATE KEY-----'",
            "c2hvcnQ",
        ),
        (f"printf 'key: %s\\n' {'aB3D' * 16} c2hvcnQ= '-----END EC PRIVATE KEY-----'", "c2hvcnQ"),
        ("echo sent Basic dXNlcjpwYXNzQHBocmFzZQ==", "dXNlcjpw"),
        ("echo refused Bearer " + "0a1b" * 10, "0a1b0a1b"),
        ("printf '%0750d' 0; echo \" $RUNNER_TOKEN\"", "plain-"),
    ],
)
@pytest.mark.parametrize("command", ["step", "run"])
def test_a_secret_that_a_step_prints_reaches_nothing_of_ours(supervise, command, script, secret):
    script = f"({script}) >&2; exit 1"
    arguments = (
        ["step", "--", "sh", "-c", script] if command == "step" else ["run", "--step", f"s={script}", "true"]
    )
    process = supervise(*arguments, env=ENVIRONMENT)
    assert process.outcome()[1] == "InitStepFailed"
    ours = [line for line in process.stderr.splitlines() if line.startswith("runner-supervisor: ")]
    assert secret in process.stderr
    assert ours
    assert secret not in process.message.text + "".join(ours)


def test_a_key_that_the_launcher_prints_is_no_evidence(supervise):
    process = supervise(
        "run", "--", "printf", "%s\\n", "aB3D" * 16, "c2hvcnQ=", "-----END EC PRIVATE KEY-----"
    )
    assert process.outcome() == (70, "ListenerFailed")
    assert "c2hvcnQ" not in process.message.text
