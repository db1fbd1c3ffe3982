#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "k8s/client/client.h"
#include "k8s/client/splitter.h"

static struct buffer input;
static struct buffer pieces; /* one line for each */
static struct buffer outlines;
static size_t final_depth;
static size_t most_memory;

static void tear_down(void) {
    buffer_free(&input);
    buffer_free(&pieces);
    buffer_free(&outlines);
}

TestSuite(kube_splitter, .fini = tear_down);

static void note(struct kube_piece *piece) {
    CLEANUP_FREE char *text = piece->json != NULL ? cJSON_PrintUnformatted(piece->json) : NULL;
    if (text != NULL)
        buffer_append_format(&pieces, "%s %s\n", piece->kind == KUBE_PIECE_ITEM ? "item" : "document", text);
    else if (piece->kind != KUBE_PIECE_NONE)
        buffer_append_format(&pieces, "%s: %s\n", piece->name, piece->problem);
    CLEANUP_FREE char *outline = cJSON_PrintUnformatted(piece->outline);
    buffer_append_text(&outlines, outline != NULL ? outline : "");
    kube_piece_free(piece);
}

static const char *split(const char *text, bool lines, size_t step) {
    struct kube_splitter splitter = {.lines = lines};
    buffer_clear(&pieces);
    for (size_t used = 0, length = strlen(text); used < length;) {
        struct kube_piece piece;
        used +=
            kube_splitter_feed(&splitter, text + used, length - used < step ? length - used : step, &piece);
        note(&piece);
        if (splitter.item.text.capacity > most_memory)
            most_memory = splitter.item.text.capacity;
    }
    final_depth = splitter.depth;
    kube_splitter_reset(&splitter);
    return buffer_text(&pieces);
}

static void expect(const char *text, bool lines, const char *expected) {
    for (size_t step = 1; step <= strlen(text); step++)
        cr_assert_str_eq(split(text, lines, step), expected, "in steps of %zu: %s", step, pieces.data);
}

static void repeat(const char *text, size_t count) {
    for (size_t index = 0; index < count; index++)
        buffer_append_text(&input, text);
}

Test(kube_splitter, cuts_items_out_of_a_list_however_the_bytes_arrive) {
    expect("{\"a\":[1], \"items\" : [ {\"s\":\"]},\\\"\\\\\"} , {\"items\":[2,3]}\n],\"metadata\":{}}", false,
           "item {\"s\":\"]},\\\"\\\\\"}\nitem {\"items\":[2,3]}\n"
           "document {\"a\":[1],\"items\":[],\"metadata\":{}}\n");
    cr_assert_eq(final_depth, 0);
}

Test(kube_splitter, reads_concatenated_documents_bare_arrays_and_empty_lists) {
    expect("{\"a\":1}\n[{\"b\":2}]{\"items\":[ ]}{\"items\":null}\n", false,
           "document {\"a\":1}\nitem {\"b\":2}\ndocument []\ndocument {\"items\":[]}\n"
           "document {\"items\":null}\n");
}

Test(kube_splitter, knows_when_the_text_is_cut_short) {
    expect("{\"items\":[{},{\"a\":", false, "item {}\n");
    cr_assert_gt(final_depth, 0);
}

Test(kube_splitter, a_malformed_item_spoils_no_other) {
    expect("{\"items\":[{\"metadata\":{\"name\":\"bad\"},\"x\":tru},{}]}", false,
           "bad: it is not valid JSON\nitem {}\ndocument {\"items\":[]}\n");
}

Test(kube_splitter, a_watch_stream_recovers_at_the_next_line) {
    expect("{\"a\":[1,2]}\n\n{\"cut\":\"sho\n{\"b\":1} junk\n{\"c\":1}\r\n", true,
           "item {\"a\":[1,2]}\nan object: it is not valid JSON\nan object: it is not valid JSON\n"
           "item {\"c\":1}\n");
}

Test(kube_splitter, skips_an_oversized_item_in_bounded_memory) {
    buffer_append_text(&input, "{\"items\":[{\"metadata\":{\"name\":\"big\"},\"x\":\"");
    repeat("0123456789abcdef0123456789abcdef", 4 * KUBE_OBJECT_LIMIT / 32);
    buffer_append_text(&input, "\"},{}]}");
    cr_assert_str_eq(split(input.data, false, 16384),
                     "big: it is larger than the limit of 4 MiB\nitem {}\ndocument {\"items\":[]}\n");
    cr_assert_leq(most_memory, 2 * (size_t)KUBE_OBJECT_LIMIT + 2);
}

Test(kube_splitter, skips_what_would_take_too_much_memory_or_stack_to_parse) {
    repeat("[", KUBE_DEPTH_LIMIT + 1);
    repeat("]", KUBE_DEPTH_LIMIT + 1);
    buffer_append_text(&input, "\n[");
    repeat("0,", KUBE_VALUE_LIMIT);
    buffer_append_text(&input, "0]\n{}\n");
    cr_assert_str_eq(split(input.data, true, 4096),
                     "an object: it is nested deeper than the limit of 200 levels\n"
                     "an object: it holds more than the limit of 100,000 values\nitem {}\n");
}

Test(kube_splitter, punctuation_in_a_string_counts_toward_no_limit) {
    buffer_append_text(&input, "{\"a\":\"");
    repeat("[,", KUBE_VALUE_LIMIT);
    buffer_append_text(&input, "\"}\n");
    cr_assert_eq(strncmp(split(input.data, true, 4096), "item {", 6), 0);
}

Test(kube_splitter, an_object_at_each_limit_is_read) {
    repeat("[", KUBE_DEPTH_LIMIT);
    repeat("]", KUBE_DEPTH_LIMIT);
    buffer_append_text(&input, "\n[");
    repeat("0,", KUBE_VALUE_LIMIT - 1);
    buffer_append_text(&input, "0]\n\"");
    repeat("ab", KUBE_OBJECT_LIMIT / 2 - 1);
    buffer_append_text(&input, "\"\n");
    cr_assert_null(strstr(split(input.data, true, 16384), "limit"));
    cr_assert_gt(pieces.length, input.length);
}

/* A custom resource's keys are sorted, so its labels and managedFields come before its name. */
Test(kube_splitter, saves_the_metadata_of_a_skipped_event_from_behind_its_bulk) {
    buffer_append_text(&input, "{\"type\":\"DELETED\",\"object\":{\"kind\":\"metadata\",\"metadata\":{"
                               "\"labels\":{\"name\":\"\\\"},\"},\"managedFields\":[");
    repeat("{\"uid\":1},", KUBE_VALUE_LIMIT);
    buffer_append_text(&input, "{}],\"name\":\"big\",\"uid\":\"u\"},\"spec\":{}}}\n");
    cr_assert_str_eq(split(input.data, true, 4096), "big: it holds more than the limit of 100,000 values\n");
    cr_assert_str_eq(outlines.data, "{\"type\":\"DELETED\",\"object\":{\"metadata\":{\"name\":\"big\","
                                    "\"uid\":\"u\",\"labels\":{\"name\":\"\\\"},\"}}}}");
}

Test(kube_splitter, leaves_out_of_an_outline_what_is_itself_too_much_to_parse) {
    buffer_append_text(&input, "{\"metadata\":{\"finalizers\":[");
    repeat("0,", KUBE_VALUE_LIMIT);
    buffer_append_text(&input, "0],\"name\":\"big\"}}\n");
    split(input.data, true, 4096);
    cr_assert_str_eq(outlines.data, "{\"metadata\":{\"name\":\"big\"}}");
}
