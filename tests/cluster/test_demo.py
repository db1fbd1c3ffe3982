"""`make demo` shows what it says it does, and a cluster that cannot run is reported."""

import os
import subprocess

import pytest

from support.project import ROOT


def run(*command, **environment):
    return subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True)


def test_the_demo_shows_the_loop_and_then_the_verdict():
    result = run("scripts/demo/local")
    assert result.returncode == 0, result.stderr
    alone, supervised = result.stdout.split("== 2.")
    assert "An error occurred: Not configured." in alone and "NotConfigured" not in alone
    assert "NotConfigured: " in supervised


@pytest.mark.timeout(600)
@pytest.mark.usefixtures("cluster")
def test_the_demo_describes_a_real_pod_and_cleans_up_without_the_users_kubeconfig(tmp_path):
    (tmp_path / "kubeconfig").write_text("this is not a kubeconfig")
    result = run("scripts/demo/cluster", KUBECONFIG=str(tmp_path / "kubeconfig"))
    assert result.returncode == 0, result.stdout + result.stderr
    described, cleaned = result.stdout.split("== 4.")
    assert "Message:  NotConfigured: " in described and "runner-supervisor/Healthy" in described
    assert "No resources found" in cleaned
    assert "NotConfigured: " in cleaned.split("runner-supervisor status")[1]


@pytest.mark.parametrize(("ci", "status", "notice"), [("", 0, "SKIPPED the demo: "), ("true", 1, "CI=true")])
def test_a_cluster_that_cannot_run_is_a_skip_with_its_cause_but_a_failure_in_ci(tmp_path, ci, status, notice):
    (tmp_path / "unshare").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "unshare").chmod(0o755)
    path = f"{tmp_path}:{os.environ['PATH']}"
    result = run("scripts/with-cluster", "the demo", "echo", "ran", PATH=path, CI=ci)
    assert (result.returncode, result.stdout) == (status, "")
    assert notice in result.stderr and "does not allow new namespaces" in result.stderr
