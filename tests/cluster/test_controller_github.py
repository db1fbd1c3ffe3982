"""The controller with GitHub credentials, on the real API server and against the stand-in for GitHub."""

import base64
import math
import subprocess

import pytest

from support import pools, statuses
from support.certificates import Authority
from support.cluster import secret, unscheduled_pod
from support.controller import start_controller
from support.endpoints import Proxy, WebServer
from support.github_standin import ACCESS_TOKEN, REPOSITORY, GitHubStandin
from support.pools import RUNNER_FINALIZER, RunnerDeployment, ScaleSet, wait_event
from support.project import BINARY
from support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("arc_crds")


@pytest.fixture
def github(cluster):
    standin = cluster.on_node_network(GitHubStandin)
    yield standin
    standin.close()


@pytest.fixture
def serve(cluster):
    """Makes servers on the node's loopback, which end with the test."""
    made = []

    def make(kind, *arguments, **options):
        made.append(cluster.on_node_network(lambda: kind(*arguments, **options)))
        return made[-1]

    yield make
    for server in made:
        server.close()


@pytest.fixture
def credentials(tmp_path):
    (tmp_path / "github_token").write_text(f"{ACCESS_TOKEN}\n")
    return tmp_path


def start(namespace, credentials, url, *flags, **options):
    github_flags = (f"--github-credentials={credentials}", f"--github-url={url}")
    return start_controller(namespace, *github_flags, "--stuck-timeout=1s", *flags, **options)


def scale_set(namespace, url, name="pool"):
    namespace.apply(secret("github"))
    return ScaleSet(namespace, name, githubConfigSecret="github", githubConfigUrl=f"{url}/{REPOSITORY}")


def add_stuck(pool, name, github_id, status=None):
    pool.add_runner(name, status or statuses.exited(0), {"runnerId": github_id})
    pool.namespace.delete("EphemeralRunner", name)


def add_legacy(pool, github, name, status, **metadata):
    variables = {"GITHUB_URL": f"{github.url}/", "RUNNER_ORG": "", "RUNNER_REPO": REPOSITORY}
    container = {"env": [{"name": key, "value": value} for key, value in variables.items()]}
    pool.add_runner(name, unscheduled_pod(name, container)["spec"], **metadata)
    pool.set_pod_status(name, status)


def registered(github):
    return {runner.name for runner in github.state.all_runners()}


def left_on_github(pool):
    events = pools.our_events(pool.namespace, pool.kind, pool.name)
    return {event["message"].split()[1] for event in events if event["reason"] == "LeftOnGitHub"}


def test_only_the_registrations_that_our_clean_up_leaves_are_removed(namespace, github, credentials):
    names = ("dead", "no-id", "stranger", "has-job", "namesake", "alive", "retired")
    runners = {name: github.state.add_runner(name) for name in names}
    github.state.start_job(runners["has-job"])
    runners["namesake"].online_until = math.inf
    pool = scale_set(namespace, github.url)
    add_stuck(pool, "alive", runners["alive"].id, statuses.running())
    pool.add_runner("retired", statuses.verdict(), {"runnerId": runners["retired"].id})
    stuck = {
        "dead": runners["dead"].id,
        "no-id": 0,
        "wrong-id": runners["stranger"].id,
        "has-job": runners["has-job"].id,
        "namesake": 0,
    }
    for name, github_id in stuck.items():
        add_stuck(pool, name, github_id)
    controller = start(namespace, credentials, github.url, "--stuck-timeout=5m")
    pool.wait_retired("retired")
    assert registered(github) == set(names), "ARC deregisters a runner that is merely deleted"
    namespace.patch("EphemeralRunner", "retired", {"metadata": {"finalizers": None}})
    assert controller.stop() == 0

    controller = start(namespace, credentials, github.url)
    for name in stuck:
        namespace.wait_gone("EphemeralRunner", name)
    assert registered(github) == set(names) - {"dead", "no-id"}
    assert left_on_github(pool) == {"has-job", "namesake"}
    pool.wait_event("RemovedFromGitHub")
    assert ACCESS_TOKEN not in controller.output


def test_a_pool_whose_own_secret_is_missing_leaves_no_runner_on_github(namespace, github, credentials):
    pool = ScaleSet(namespace, githubConfigSecret="missing", githubConfigUrl=github.repository_url)
    pool.add_runner("podless", None, {"runnerId": github.state.add_runner("podless").id})
    namespace.delete(pool.kind, pool.name)
    start(namespace, credentials, github.url, "--stuck-timeout=5m")
    pool.wait_finalizers("podless", [RUNNER_FINALIZER])
    assert registered(github) == set()


def test_legacy_runners_are_removed_unless_a_new_pod_will_take_over_the_name(namespace, github, credentials):
    legacy = RunnerDeployment(namespace)
    for name, status in [
        ("stuck", statuses.exited(0)),
        ("failed", statuses.exited(1)),
        ("reborn", statuses.exited(0)),
    ]:
        annotations = {"actions-runner/id": str(github.state.add_runner(name).id)}
        add_legacy(
            legacy, github, name, status, annotations=annotations, finalizers=[pools.LEGACY_POD_FINALIZER]
        )
    namespace.delete("Runner", "stuck")
    for name in ("stuck", "reborn"):
        namespace.delete("Pod", name)
    start(namespace, credentials, github.url)
    for name in ("stuck", "reborn"):
        namespace.wait_gone("Pod", name)
    legacy.wait_retired("failed")
    assert registered(github) == {"reborn"}


@pytest.mark.parametrize("status", [None, 503, 429, 401], ids=["silent", "down", "limited", "refusing"])
def test_a_github_in_trouble_does_not_keep_a_runner_stuck(namespace, serve, credentials, status):
    server = serve(WebServer, status)
    pool = scale_set(namespace, server.url())
    add_stuck(pool, "stuck", 7)
    controller = start(namespace, credentials, server.url())
    namespace.wait_gone("EphemeralRunner", "stuck")
    assert left_on_github(pool) == {"stuck"}
    assert len(server.requests) == 1
    assert controller.stop() == 0


@pytest.mark.parametrize("case", ["no-credentials", "dry-run", "another-github"])
def test_nothing_is_sent_to_a_pools_github(namespace, serve, credentials, case):
    server, other = serve(WebServer), serve(WebServer)
    pool = scale_set(namespace, server.url())
    add_stuck(pool, "stuck", 7)
    if case == "no-credentials":
        start_controller(namespace, "--stuck-timeout=1s", f"--github-url={server.url()}")
    elif case == "dry-run":
        start(namespace, credentials, server.url(), "--dry-run")
    else:
        start(namespace, credentials, other.url())
    wait_event(namespace, "EphemeralRunner", "stuck", "DryRun" if case == "dry-run" else "LeftOnGitHub")
    assert server.connections == other.connections == []


def test_a_pod_with_no_supervisor_that_never_comes_online_is_reported_and_left(
    namespace, github, credentials
):
    pool, legacy = scale_set(namespace, github.url), RunnerDeployment(namespace)
    online = github.state.add_runner("online")
    online.online_until = math.inf
    pool.add_runner("online", statuses.running(), {"runnerId": online.id})
    pool.add_runner("supervised", statuses.listening(), {"runnerId": 999})
    pool.add_runner("offline", statuses.running(), {"runnerId": github.state.add_runner("offline").id})
    add_legacy(legacy, github, "unknown", statuses.running())
    start(namespace, credentials, github.url, "--startup-timeout=2s")

    assert (
        "shows its runner as offline"
        in wait_event(namespace, "Pod", "offline", "RegistrationTimeout")["message"]
    )
    assert "has no such runner" in legacy.wait_event("RegistrationTimeout")["message"]
    for name in ("online", "supervised"):
        assert pools.our_events(namespace, "EphemeralRunner", name) == []
    assert len(pool.live_runners() + legacy.live_runners()) == 4
    assert len(namespace.items("Pod")) == 4


def test_an_app_signs_in_through_a_proxy_to_a_server_with_a_private_ca(namespace, serve, tmp_path):
    authority = Authority(tmp_path / "authority")
    server, proxy = serve(WebServer, 401, certificate=authority.issue()), serve(Proxy, "me:letmein")
    key = tmp_path / "github_app_private_key"
    subprocess.run(["openssl", "genrsa", "-traditional", "-out", key], check=True, capture_output=True)
    (tmp_path / "github_app_id").write_text("12")
    (tmp_path / "github_app_installation_id").write_text("34")
    (tmp_path / "ca.crt").write_text(authority.certificate.read_text())
    url = server.url("git.localhost")
    add_stuck(scale_set(namespace, url), "stuck", 7)
    controller = start(namespace, tmp_path, url, env={"https_proxy": proxy.url("me:letmein@127.0.0.1")})

    request = wait_until(lambda: server.requests, "a request")[0]
    assert request.startswith("POST /api/v3/app/installations/34/access_tokens ")
    assert proxy.requests[0].startswith(f"CONNECT git.localhost:{server.port} ")
    signed, _, signature = request.split("Bearer ")[1].split()[0].rpartition(".")
    expected = subprocess.run(
        ["openssl", "dgst", "-sha256", "-sign", key], input=signed.encode(), capture_output=True
    )
    assert base64.urlsafe_b64decode(signature + "==") == expected.stdout
    controller.wait_for_output("the GitHub App got no token")


def test_a_folder_without_credentials_is_refused_at_the_start(namespace, tmp_path):
    flags = (f"--github-credentials={tmp_path}", "--github-url=http://127.0.0.1:1")
    result = namespace.cluster.run(BINARY, "controller", "-n", namespace.name, *flags, check=False)
    assert result.returncode == 1
    assert "has neither github_token nor github_app_id" in result.stderr
