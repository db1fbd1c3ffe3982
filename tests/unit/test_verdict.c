#include <criterion/criterion.h>
#include <string.h>

#include "probes/verdict.h"

Test(verdict, a_stored_message_is_read_whole) {
    struct verdict verdict;
    cr_assert(
        verdict_parse("JobInterrupted: s\ncause: c\nhint: h\nevidence: e: 1\nstep: t\njob: j\nexit-code: 3\n"
                      "signal: SIGKILL\nfrom-the-future: x\nphase: busy\nrunner: stopped\n",
                      &verdict));
    char text[VERDICT_MESSAGE_SIZE];
    verdict_format(&verdict, text);
    cr_assert_eq(verdict.reason, REASON_JOB_INTERRUPTED);
    cr_assert(verdict_runner_stopped(&verdict) && verdict_job_began(&verdict));
    cr_assert_str_eq(text,
                     "JobInterrupted: s\ncause: c\nhint: h\nevidence: e: 1\nstep: t\njob: j\nexit-code: 3\n"
                     "signal: SIGKILL\nphase: busy\nrunner: stopped\n");
}

Test(verdict, a_reason_from_a_later_release_is_a_failure_under_its_own_name) {
    struct verdict verdict;
    cr_assert(verdict_parse("MoonPhaseWrong: waning\nphase: registering\n", &verdict));
    cr_assert(reason_is_failure(verdict.reason));
    cr_assert_str_eq(verdict.name, "MoonPhaseWrong");
}

Test(verdict, another_programs_message_is_not_ours) {
    struct verdict verdict;
    cr_assert_not(verdict_parse("Error: something broke", &verdict));
    cr_assert_not(verdict_parse("", &verdict));
}

Test(verdict, the_longest_message_keeps_its_last_key) {
    char big[3000] = "";
    char text[VERDICT_MESSAGE_SIZE];
    struct verdict verdict;
    memset(big, 'x', sizeof big - 1);
    verdict_init(&verdict, REASON_RUNNER_VERSION_DEPRECATED);
    VERDICT_SET(verdict.summary, "%s", big);
    VERDICT_SET(verdict.cause, "%s", big);
    VERDICT_SET(verdict.hint, "%s", big);
    VERDICT_SET(verdict.evidence, "%s", big);
    VERDICT_SET(verdict.step, "%s", big);
    VERDICT_SET(verdict.job, "%s\nrunner: running", big);
    VERDICT_SET(verdict.runner, "stopped");
    verdict_format(&verdict, text);
    cr_assert(verdict_parse(text, &verdict) && verdict_runner_stopped(&verdict));
}

Test(verdict, every_reason_reads_back_and_its_words_survive_redaction) {
    for (enum reason reason = REASON_NONE + 1; reason < REASON_UNKNOWN; reason++) {
        const struct reason_info *info = reason_info(reason);
        struct verdict verdict;
        cr_assert_eq(reason_from_name(info->name), reason);
        VERDICT_SET(verdict.hint, "%s", info->hint);
        cr_assert_str_eq(verdict.hint, info->hint);
        cr_assert_eq(info->hint[0] != '\0', reason_is_failure(reason), "%s", info->name);
    }
}
