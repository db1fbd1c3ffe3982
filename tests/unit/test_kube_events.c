#include <criterion/criterion.h>
#include <string.h>

#include "k8s/client/events.h"
#include "tests/unit/fast_clock.h"
#include "tests/unit/scripted_api.h"

#define EXISTS "{'kind':'Status','reason':'AlreadyExists'}"

static struct kube_recorder *recorder;
static struct kube_event event;
static enum kube_outcome outcomes[4];
static size_t outcome_count;

static void keep(void *context, enum kube_outcome outcome) {
    (void)context;
    outcomes[outcome_count++] = outcome;
}

static void set_up(void) {
    scripted_api_start();
    recorder = kube_recorder_new(scripted_client, "tests");
    event = (struct kube_event){.resource = &kube_pods,
                                .namespace = "team",
                                .name = "runner",
                                .uid = "uid-1",
                                .warning = true,
                                .reason = "NotConfigured",
                                .message = "first",
                                .on_done = keep};
}

static void tear_down(void) {
    kube_recorder_free(recorder);
    scripted_api_stop();
}

TestSuite(kube_events, .init = set_up, .fini = tear_down, .timeout = 120);

static void drain(void) {
    while (kube_recorder_pending(recorder) > 0)
        ev_run(EV_DEFAULT, EVRUN_ONCE);
}

static void record_and_drain(void) {
    cr_assert(kube_record(recorder, &event));
    drain();
}

Test(kube_events, the_name_is_the_same_in_every_release_and_a_duplicate_is_left_alone) {
    scripted_api_reply(201, "{}");
    scripted_api_reply(409, EXISTS);
    scripted_api_reply(201, "{}");
    record_and_drain();
    record_and_drain();
    event.uid = "uid-2";
    record_and_drain();
    scripted_api_expect(0, "POST /api/v1/namespaces/team/events ");
    scripted_api_expect(0, "'name':'runner.c46956ad4e1a85eb'");
    scripted_api_expect(1, "'name':'runner.c46956ad4e1a85eb'");
    scripted_api_expect(2, "'name':'runner.bdc3aca2f90294d2'");
    cr_assert(outcomes[0] == KUBE_OK && outcomes[1] == KUBE_ALREADY_EXISTS && outcome_count == 3);
    cr_assert_eq(kube_recorder_lost(recorder), 0);
}

Test(kube_events, the_message_is_sanitized_and_redacted) {
    scripted_api_reply(201, "{}");
    event.message = "\x1b[31mbad\xff https://user:hunter22@proxy.test";
    record_and_drain();
    scripted_api_expect(0, "'message':'bad\xef\xbf\xbd https://");
    cr_assert_null(strstr(scripted.requests[0], "hunter22"));
}

Test(kube_events, waiting_repeats_merge_into_one_write_with_the_latest_message) {
    scripted_api_reply(201, "{}");
    event.counted = true;
    for (int count = 0; count < 999; count++)
        kube_record(recorder, &event);
    event.message = "last";
    record_and_drain();
    scripted_api_expect(0, "'count':1000,'message':'last'");
    cr_assert_eq(scripted.request_count, 1);
}

Test(kube_events, a_count_adds_to_that_of_another_writer_and_loses_no_race) {
    scripted_api_reply(409, EXISTS);
    scripted_api_reply(200, "{'count':4,'metadata':{'resourceVersion':'10'}}");
    scripted_api_reply(409, "{'kind':'Status','reason':'Conflict'}");
    scripted_api_reply(200, "{'count':6,'metadata':{'resourceVersion':'11'}}");
    scripted_api_reply(200, "{}");
    event.counted = true;
    record_and_drain();
    scripted_api_expect(2, "'count':5,");
    scripted_api_expect(4, "'count':7,");
    scripted_api_expect(4, "'resourceVersion':'11'");
}

Test(kube_events, a_transient_failure_is_reported_at_once_and_tried_again) {
    scripted_api_reply(500, "");
    scripted_api_reply(201, "{}");
    record_and_drain();
    cr_assert(outcome_count == 1 && outcomes[0] == KUBE_UNAVAILABLE);
    cr_assert(scripted.request_count == 2 && kube_recorder_lost(recorder) == 0);
}

Test(kube_events, an_event_is_given_up_after_eight_attempts) {
    scripted_api_reply(500, "");
    scripted.repeats_last_reply = true;
    cr_assert(kube_record(recorder, &event));
    fast_clock_run_for(600);
    cr_assert(scripted.request_count == 8 && kube_recorder_pending(recorder) == 0);
    cr_assert_not_null(strstr(buffer_text(&scripted_log), "(1 lost so far): HTTP 500"));
}

Test(kube_events, refusals_are_not_retried_and_cost_one_warning) {
    scripted_api_reply(403, "no");
    scripted_api_reply(403, "no");
    record_and_drain();
    record_and_drain();
    cr_assert(outcomes[1] == KUBE_FORBIDDEN && kube_recorder_lost(recorder) == 2);
    cr_assert_str_eq(scripted_log.data,
                     "runner-supervisor: warning: cannot record the Event NotConfigured on "
                     "Pod runner (1 lost so far): HTTP 403: no\n");
}

Test(kube_events, a_hung_server_gets_few_requests_and_the_queue_is_bounded) {
    for (int count = 0; count < KUBE_RECORDER_QUEUE_LIMIT; count++)
        cr_assert(kube_record(recorder, &event));
    cr_assert_not(kube_record(recorder, &event));
    scripted_api_run_until_requests(4);
    for (int turn = 0; turn < 20; turn++)
        ev_run(EV_DEFAULT, EVRUN_NOWAIT);
    cr_assert(scripted.connection_count == 4 && kube_recorder_lost(recorder) == 1);
}
