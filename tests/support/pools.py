"""ARC's objects without ARC, for the controller's tests: minimal CRDs of our own, and builders that make what
ARC would. No finalizer is ever released here, so whatever goes away was let go by the controller."""

import json
from typing import Any

from support.cluster import Cluster, Namespace, pod, secret, unscheduled_pod
from support.kube_api import Object
from support.waiting import wait_until

SCALE_SETS = "actions.github.com"
LEGACY = "actions.summerwind.dev"
KINDS = {
    SCALE_SETS: ["AutoscalingRunnerSet", "AutoscalingListener", "EphemeralRunnerSet", "EphemeralRunner"],
    LEGACY: ["RunnerDeployment", "RunnerReplicaSet", "RunnerSet", "Runner", "HorizontalRunnerAutoscaler"],
}

REGISTRATION_FINALIZER = "ephemeralrunner.actions.github.com/runner-registration-finalizer"
RUNNER_FINALIZER = "ephemeralrunner.actions.github.com/finalizer"
SET_FINALIZER = RUNNER_FINALIZER
POOL_FINALIZER = "autoscalingrunnerset.actions.github.com/finalizer"
LEGACY_POD_FINALIZER = "actions.summerwind.dev/runner-pod"
LEGACY_LINKED_FINALIZER = "actions.summerwind.dev/linked-resources"

STATE = "runner-supervisor/state"
IGNORE = "runner-supervisor/ignore"
PARKED = "runner-supervisor/parked"

# A command that prints its arguments, one to a line, and lives until it is asked to stop.
PRINT_AND_WAIT = [
    "sh",
    "-c",
    'printf "%s\\n" "$@"; trap "exit 0" INT TERM; while :; do sleep 1 & wait $!; done',
    "sh",
]


def _crd(group: str, kind: str) -> Object:
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1alpha1", "served": True, "storage": True, "schema": schema}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{**version, "subresources": {"status": {}}}],
        },
    }


def install_crds(cluster: Cluster) -> None:
    cluster.install_crds(*(_crd(group, kind) for group, kinds in KINDS.items() for kind in kinds))


def our_events(namespace: Namespace, kind: str, name: str) -> list[Object]:
    return [
        event
        for event in namespace.events(name)
        if event["involvedObject"]["kind"] == kind and event["source"].get("component") == "runner-supervisor"
    ]


def wait_event(namespace: Namespace, kind: str, name: str, reason: str) -> Object:
    return wait_until(
        lambda: next((each for each in our_events(namespace, kind, name) if each["reason"] == reason), None),
        f"an Event {reason} on {kind}/{name}",
    )


def is_deleting(stored: Object | None) -> bool:
    return stored is None or "deletionTimestamp" in stored["metadata"]


def replaying(recording: str, *flags: str) -> Object:
    """The spec of a pod that supervises a recording, with the account of `add_runner_account`."""
    command = ["runner-supervisor", "run", *flags, "--", "replay", f"/recordings/{recording}.rec"]
    return pod("", command, serviceAccountName="runner")["spec"]


def printing(*lines: str) -> Object:
    """The same for a runner that prints these lines and then waits."""
    command = ["runner-supervisor", "run", "--", *PRINT_AND_WAIT, *lines]
    return pod("", command, serviceAccountName="runner")["spec"]


def add_runner_account(namespace: Namespace) -> None:
    """Its pods may set their conditions. Unlike the chart's grant, it comes with no admission policy."""
    namespace.service_account(
        "runner", [{"apiGroups": [""], "resources": ["pods/status"], "verbs": ["patch"]}]
    )


def owned_by(owner: Object) -> list[Object]:
    names = {key: owner["metadata"][key] for key in ("name", "uid")}
    return [{"apiVersion": owner["apiVersion"], "kind": owner["kind"], **names, "controller": True}]


class Pool:
    """What the two modes have in common."""

    group: str
    kind: str
    runner_kind: str
    labels: dict[str, str]
    pod_labels: dict[str, str]

    def __init__(self, namespace: Namespace, name: str) -> None:
        self.namespace = namespace
        self.name = name

    def make(
        self, kind: str, name: str, spec: Object, owner: Object | None = None, **metadata: Any
    ) -> Object:
        metadata |= {"name": name, "ownerReferences": owned_by(owner) if owner else []}
        return self.namespace.apply(
            {"apiVersion": f"{self.group}/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec}
        )

    def add_pod(self, owner: Object, shape: Object, node: str = "", **metadata: Any) -> Object:
        """`shape` is a pod's spec, which the kubelet runs, or the status of a pod that nothing runs."""
        name = owner["metadata"]["name"]
        is_status = "containers" not in shape
        unscheduled = unscheduled_pod(name, nodeName=node)["spec"]
        metadata |= {"name": name, "labels": self.pod_labels, "ownerReferences": owned_by(owner)}
        spec = unscheduled if is_status else shape
        stored = self.namespace.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        return self.set_pod_status(name, shape) if is_status else stored

    def set_pod_status(self, name: str, status: Object) -> Object:
        return self.namespace.patch("Pod", name, {"status": status}, "status")

    def runner(self, name: str) -> Object | None:
        return self.namespace.get(self.runner_kind, name)

    def live_runners(self) -> list[Object]:
        return [
            each
            for each in self.namespace.items(self.runner_kind)
            if not is_deleting(each) and each["metadata"]["labels"].items() >= self.labels.items()
        ]

    def wait_retired(self, name: str) -> Object:
        """Waits until the runner object is being deleted, and returns it if it is still there."""
        wait_until(lambda: is_deleting(self.runner(name)), f"{name} to be deleted")
        return self.runner(name) or {}

    def state(self) -> Object:
        stored = self.namespace.wait(self.kind, self.name)
        return json.loads(stored["metadata"].get("annotations", {}).get(STATE, "{}"))

    def wait_breaker(self, position: str) -> None:
        wait_until(lambda: self.state().get("breaker") == position, f"the breaker to be {position}")

    def wait_event(self, reason: str) -> Object:
        return wait_event(self.namespace, self.kind, self.name, reason)

    def reasons(self) -> set[str]:
        return {event["reason"] for event in our_events(self.namespace, self.kind, self.name)}


class ScaleSet(Pool):
    """An AutoscalingRunnerSet with one EphemeralRunnerSet. `credentials` go into the specs."""

    group = SCALE_SETS
    kind = "AutoscalingRunnerSet"
    runner_kind = "EphemeralRunner"

    def __init__(self, namespace: Namespace, name: str = "pool", size: int = 5, **credentials: Any) -> None:
        super().__init__(namespace, name)
        self.labels = {"actions.github.com/scale-set-name": name}
        self.pod_labels = {**self.labels, "actions-ephemeral-runner": "True"}
        self.credentials = credentials or {"githubConfigSecret": "github"}
        if not credentials:
            namespace.apply(secret("github"))
        annotations = {"runner-scale-set-id": "42"}
        self.stored = self.make(
            self.kind, name, self.credentials, annotations=annotations, finalizers=[POOL_FINALIZER]
        )
        self.set = self.add_set(f"{name}-set", size, self.credentials)

    def add_set(self, name: str, size: int, credentials: Object) -> Object:
        spec = {"replicas": size, "ephemeralRunnerSpec": credentials}
        return self.make("EphemeralRunnerSet", name, spec, self.stored, finalizers=[SET_FINALIZER])

    def add_runner(
        self,
        name: str,
        shape: Object | None,
        status: Object | None = None,
        node: str = "",
        owner: Object | None = None,
        **pod_metadata: Any,
    ) -> Object:
        owner = owner or self.set
        finalizers = [RUNNER_FINALIZER, REGISTRATION_FINALIZER]
        spec = owner["spec"]["ephemeralRunnerSpec"]
        stored = self.make(self.runner_kind, name, spec, owner, labels=self.labels, finalizers=finalizers)
        self.set_status(name, {"runnerId": 7, **({"phase": "Pending"} if shape else {}), **(status or {})})
        if shape:
            self.add_pod(stored, shape, node, **pod_metadata)
        return stored

    def set_status(self, name: str, status: Object) -> None:
        self.namespace.patch(self.runner_kind, name, {"status": status}, "status")

    def parked(self) -> list[Object]:
        return [each for each in self.live_runners() if PARKED in each["metadata"]["labels"]]

    def wait_finalizers(self, name: str, expected: list[str]) -> None:
        self.namespace.wait(
            self.runner_kind, name, lambda stored: stored["metadata"]["finalizers"] == expected
        )


class RunnerDeployment(Pool):
    group = LEGACY
    kind = "RunnerDeployment"
    runner_kind = "Runner"

    def __init__(self, namespace: Namespace, name: str = "legacy", size: int = 5) -> None:
        super().__init__(namespace, name)
        self.labels = {"runner-deployment-name": name}
        self.pod_labels = {**self.labels, "actions-runner": ""}
        self.stored = self.make(self.kind, name, {"replicas": size})
        self.set = self.make("RunnerReplicaSet", f"{name}-set", {"replicas": size}, self.stored)

    def add_runner(self, name: str, shape: Object, node: str = "", **pod_metadata: Any) -> Object:
        stored = self.make(self.runner_kind, name, {}, self.set, labels=self.labels)
        self.add_pod(stored, shape, node, **pod_metadata)
        return stored
