"""What the code takes for granted about the API server, asked of the real one."""

import json

import pytest

from support import pools
from support.cluster import unscheduled_pod
from support.kube_api import ApiError, condition

BUSY = "runner-supervisor/Busy"
OTHER_UID = "11111111-2222-3333-4444-555555555555"


@pytest.fixture
def stored(namespace):
    return namespace.apply(unscheduled_pod("pod"))


def test_a_status_patch_that_names_another_uid_is_refused_for_good(namespace, stored):
    def patch(uid):
        body = {"metadata": {"uid": uid}, "status": {"conditions": [{"type": BUSY, "status": "True"}]}}
        return namespace.patch("Pod", "pod", body, "status", "strategic")

    with pytest.raises(ApiError) as refusal:
        patch(OTHER_UID)
    assert refusal.value.status == 422
    assert condition(namespace.get("Pod", "pod"), BUSY) == {}
    assert condition(patch(stored["metadata"]["uid"]), BUSY)


@pytest.mark.parametrize("subresource", ["", "status"])
def test_a_merge_patch_of_a_custom_object_honours_an_old_version(namespace, arc_crds, subresource):
    pool = pools.ScaleSet(namespace)
    old = pool.add_runner("runner", None)["metadata"]["resourceVersion"]
    body = {"metadata": {"resourceVersion": old, "finalizers": []}, "status": {"phase": "Failed"}}
    with pytest.raises(ApiError) as refusal:
        namespace.patch(pool.runner_kind, "runner", body, subresource)
    assert refusal.value.status == 409


@pytest.mark.parametrize("precondition", [{"uid": OTHER_UID}, {"resourceVersion": "1"}])
def test_a_deletion_honours_each_precondition(namespace, stored, precondition):
    with pytest.raises(ApiError) as refusal:
        namespace.delete("Pod", "pod", preconditions=precondition)
    assert refusal.value.status == 409


def test_a_watch_event_is_one_line_that_cjson_can_read(namespace, stored):
    """cJSON refuses half a surrogate pair, and a job can put one in its pod's conditions."""
    conditions = [{"type": BUSY, "status": "True", "message": "a\nb\ud800"}]
    namespace.patch("Pod", "pod", {"status": {"conditions": conditions}}, "status")
    connection, response = namespace.connection.stream(f"{namespace.path('Pod')}?watch=true")
    with connection:
        event = json.loads(response.readline())
    assert condition(event["object"], BUSY)["message"] == "a\nb\ufffd"


def test_a_missing_object_is_named_by_its_plural_even_in_a_missing_namespace(namespace):
    with pytest.raises(ApiError) as refusal:
        namespace.request("GET", "/api/v1/namespaces/no-such-namespace/secrets/github")
    details = json.loads(refusal.value.message.split(": ", 1)[1])["details"]
    assert details in (
        {"name": "github", "kind": "secrets"},
        {"name": "no-such-namespace", "kind": "namespaces"},
    )
