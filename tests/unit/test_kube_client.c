#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "tests/unit/scripted_api.h"

static bool done;
static enum kube_outcome outcome;
static char message[512];
static double retry_after;

static const struct kube_resource widgets = {
    .api_version = "example.test/v1", .kind = "Widget", .plural = "widgets"};
static const struct kube_target secret = {.resource = &kube_secrets, .namespace = "team", .name = "key"};

TestSuite(kube_client, .init = scripted_api_start, .fini = scripted_api_stop, .timeout = 120);

static void keep(void *context, const struct kube_response *response) {
    (void)context;
    done = true;
    outcome = response->outcome;
    retry_after = response->retry_after;
    text_copy(message, sizeof message, response->message);
}

static enum kube_outcome call(struct kube_call request) {
    request.on_done = keep;
    done = false;
    cr_assert_not_null(kube_start(scripted_client, &request, NULL));
    scripted_run_until(&done);
    return outcome;
}

Test(kube_client, only_a_status_that_names_the_object_says_that_it_is_missing) {
    const struct {
        const char *body;
        int status;
        enum kube_outcome expected;
    } cases[] = {
        {"{'kind':'Status','reason':'NotFound','details':{'name':'key','kind':'secrets'}}", 404,
         KUBE_NOT_FOUND},
        {"{'kind':'Status','reason':'NotFound','details':{'name':'key','kind':'namespaces'}}", 404,
         KUBE_NO_RESOURCE},
        {"{'kind':'Status','reason':'NotFound','details':{'name':'other','kind':'secrets'}}", 404,
         KUBE_NO_RESOURCE},
        {"{'kind':'Status','reason':'NotFound','details':{}}", 404, KUBE_NO_RESOURCE},
        {"404 page not found", 404, KUBE_NO_RESOURCE},
        {"{'kind':'Status','details':{'name':'key','kind':'secrets'}}", 403, KUBE_FORBIDDEN},
        {"{'kind':'Status','reason':'AlreadyExists'}", 409, KUBE_ALREADY_EXISTS},
        {"{'kind':'Status','reason':'Conflict'}", 409, KUBE_CONFLICT},
        {"", 401, KUBE_UNAUTHORIZED},
        {"", 410, KUBE_EXPIRED},
        {"", 422, KUBE_INVALID},
        {"", 302, KUBE_UNAVAILABLE},
        {"<html>", 502, KUBE_UNAVAILABLE},
        {"{'kind':'Sec", 200, KUBE_UNAVAILABLE},
        {"{'kind':'Secret'}", 200, KUBE_OK},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        scripted_api_reply(cases[index].status, cases[index].body);
        cr_assert_eq(call((struct kube_call){.target = secret}), cases[index].expected, "case %zu", index);
    }
}

Test(kube_client, reads_an_object_of_4_mib_and_refuses_a_larger_one) {
    scripted_reply_padded("{}", 4 << 20);
    scripted_reply_padded("{}", (4 << 20) + 1);
    cr_assert_eq(call((struct kube_call){.target = secret}), KUBE_OK);
    cr_assert_eq(call((struct kube_call){.target = secret}), KUBE_UNAVAILABLE);
    cr_assert_str_eq(message, "the response's body is larger than the limit of 4194304 bytes");
}

Test(kube_client, a_timeout_is_not_a_missing_object) {
    cr_assert_eq(call((struct kube_call){.target = secret, .timeout = 0.1}), KUBE_UNAVAILABLE);
}

Test(kube_client, passes_on_the_servers_message_and_a_bounded_retry_after) {
    scripted_reply(429, "Retry-After: 86400\r\n", "{\"kind\":\"Status\",\"message\":\"slow\\ndown\"}");
    cr_assert_eq(call((struct kube_call){.target = secret}), KUBE_THROTTLED);
    cr_assert_str_eq(message, "HTTP 429: slow down");
    cr_assert_float_eq(retry_after, 60, 0.001);
}

Test(kube_client, each_patch_has_its_content_type_and_the_path_is_escaped) {
    const struct {
        enum kube_verb verb;
        const char *type;
    } cases[] = {{KUBE_MERGE_PATCH, "application/merge-patch+json"},
                 {KUBE_STRATEGIC_PATCH, "application/strategic-merge-patch+json"}};
    CLEANUP_JSON cJSON *body = cJSON_CreateObject();
    struct kube_target target = {
        .resource = &widgets, .namespace = "team", .name = "a b?c#d", .subresource = "status"};
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        scripted_api_reply(200, "{}");
        call((struct kube_call){.verb = cases[index].verb, .target = target, .body = body});
        scripted_api_expect(index,
                            "PATCH /apis/example.test/v1/namespaces/team/widgets/a%20b%3Fc%23d/status ");
        scripted_api_expect(index, cases[index].type);
    }
}

Test(kube_client, refuses_a_name_that_would_reach_other_objects) {
    const char *const names[] = {NULL, "", ".", "..", "a/b", "a%2Fb"};
    for (size_t index = 0; index < ARRAY_LENGTH(names); index++) {
        struct kube_call request = {.verb = KUBE_DELETE, .target = secret};
        request.target.name = names[index];
        cr_assert_null(kube_start(scripted_client, &request, NULL), "name %zu", index);
    }
}

Test(kube_client, deletes_from_a_collection_only_by_label) {
    struct kube_call request = {
        .verb = KUBE_DELETE, .target.resource = &kube_pods, .query = "labelSelector=&a=b"};
    cr_assert_null(kube_start(scripted_client, &request, NULL));
    request.query = "a=b&labelSelector=c";
    scripted_api_reply(200, "{}");
    cr_assert_eq(call(request), KUBE_OK);
}

Test(kube_client, its_clock_follows_the_api_servers_in_both_directions) {
    scripted_reply(200, "Date: Mon, 01 Jan 2001 00:00:00 GMT\r\n", "{}");
    scripted_reply(200, "Date: Fri, 01 Jan 2100 00:00:00 GMT\r\n", "{}");
    cr_assert(fabs(kube_client_now(scripted_client) - clock_wall()) < 60);
    call((struct kube_call){.target = secret});
    cr_assert(fabs(kube_client_now(scripted_client) - 978307200) < 60);
    call((struct kube_call){.target = secret});
    cr_assert(fabs(kube_client_now(scripted_client) - 4102444800) < 60);
}

Test(kube_client, asks_for_metadata_in_the_form_that_fits_the_request) {
    const struct kube_target all = {.resource = &kube_secrets};
    for (int count = 0; count < 3; count++)
        scripted_api_reply(200, "{}");
    call((struct kube_call){.target = secret, .metadata_only = true});
    call((struct kube_call){.target = all, .metadata_only = true});
    call((struct kube_call){
        .verb = KUBE_DELETE, .target = all, .metadata_only = true, .query = "labelSelector=a"});
    scripted_api_expect(0, "as=PartialObjectMetadata;");
    scripted_api_expect(1, "as=PartialObjectMetadataList;");
    scripted_api_expect(2, "as=PartialObjectMetadataList;");
}

Test(kube_client, takes_the_namespace_from_kubectls_context) {
    cr_assert_str_eq(kube_client_namespace(scripted_client), "team");
}

Test(kube_client, says_what_is_missing_for_use_in_a_cluster) {
    struct error error = {0};
    unsetenv("KUBERNETES_SERVICE_HOST");
    cr_assert_null(kube_client_in_cluster(EV_DEFAULT, "/nowhere", false, &error));
    cr_assert_str_eq(error.message, "not in a cluster: KUBERNETES_SERVICE_HOST is not set");
    setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1", 1);
    cr_assert_null(kube_client_in_cluster(EV_DEFAULT, "/nowhere", false, &error));
    cr_assert_str_eq(error.message, "cannot open /nowhere/token: No such file or directory");
}
