"""The binary needs nothing from the image around it, and the release image is fit to run."""

from support.cluster import BUSYBOX_IMAGE, pod
from support.project import BINARY, RELEASE_IMAGE, VERSION

LOCKED_DOWN = {"runAsNonRoot": True, "readOnlyRootFilesystem": True, "capabilities": {"drop": ["ALL"]}}


def test_the_binary_runs_in_an_image_that_holds_nothing_else(cluster, namespace):
    cluster.load_image("local/bare:1", {"/runner-supervisor": BINARY}, busybox=False)
    command = ["/runner-supervisor", "--version"]
    namespace.apply(pod("bare", command, {"image": "local/bare:1"}))

    ended = namespace.wait_terminated("bare")
    assert ended["exitCode"] == 0
    assert "libcurl" in namespace.logs("bare")


def test_the_release_image_installs_the_binary_into_another_image_without_root(namespace):
    mounts = [{"name": "tools", "mountPath": "/tools"}]
    installer = {
        "name": "install",
        "image": RELEASE_IMAGE,
        "args": ["install", "/tools"],
        "securityContext": LOCKED_DOWN,
        "volumeMounts": mounts,
    }
    namespace.apply(
        pod(
            "injected",
            ["/tools/runner-supervisor", "--version"],
            {"image": BUSYBOX_IMAGE, "volumeMounts": mounts},
            initContainers=[installer],
            volumes=[{"name": "tools", "emptyDir": {}}],
        )
    )

    assert namespace.wait_terminated("injected")["exitCode"] == 0
    assert VERSION in namespace.logs("injected")
