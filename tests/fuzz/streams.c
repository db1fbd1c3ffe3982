/* Targets for the API server's watch streams and list pages. cJSON, given the whole text, is the oracle. */
#include <string.h>

#include "base/text.h"
#include "k8s/client/splitter.h"
#include "tests/fuzz/fuzz.h"

static void write_json(struct buffer *out, const cJSON *json) {
    CLEANUP_FREE char *text = json != NULL ? cJSON_PrintUnformatted(json) : NULL;
    buffer_append_format(out, "%s\n", text != NULL ? text : "?");
}

struct harvest {
    struct buffer all;
    struct buffer items; /* those that could be read */
    bool past_limit;
};

static void harvest_free(struct harvest *harvest) {
    buffer_free(&harvest->all);
    buffer_free(&harvest->items);
}

static void note_piece(struct harvest *harvest, const struct kube_piece *piece) {
    REQUIRE(piece->json != NULL || (piece->problem != NULL && fuzz_is_clean(piece->name, "")));
    harvest->past_limit |= piece->past_limit;
    buffer_append_format(&harvest->all, "%d %s ", piece->kind, piece->name);
    write_json(&harvest->all, piece->json);
    write_json(&harvest->all, piece->outline);
    if (piece->kind == KUBE_PIECE_ITEM && piece->json != NULL)
        write_json(&harvest->items, piece->json);
}

static struct harvest split(struct fuzz_input *input, bool lines, bool in_pieces) {
    struct kube_splitter splitter = {.lines = lines};
    struct harvest harvest = {0};
    for (size_t used = 0; used < input->length;) {
        struct kube_piece piece;
        size_t length = in_pieces ? fuzz_piece(input, input->length - used) : input->length - used;
        size_t taken = kube_splitter_feed(&splitter, input->text + used, length, &piece);
        REQUIRE(taken == length || (taken < length && piece.kind != KUBE_PIECE_NONE));
        used += taken;
        if (piece.kind != KUBE_PIECE_NONE)
            note_piece(&harvest, &piece);
        kube_piece_free(&piece);
    }
    buffer_append_format(&harvest.all, "%zu %zu", splitter.depth, splitter.item.text.length);
    kube_splitter_reset(&splitter);
    return harvest;
}

static struct harvest split_both_ways(struct fuzz_input *input, bool lines) {
    CLEANUP(harvest_free) struct harvest in_pieces = split(input, lines, true);
    struct harvest whole = split(input, lines, false);
    REQUIRE(text_equals(buffer_text(&whole.all), buffer_text(&in_pieces.all)));
    return whole;
}

/* Every sound line is delivered, whatever stands before it. */
void fuzz_watch(struct fuzz_input *input) {
    CLEANUP(harvest_free) struct harvest harvest = split_both_ways(input, true);
    CLEANUP_BUFFER struct buffer expected = {0};
    char *end = input->text + input->length;
    for (char *line = input->text, *newline; (newline = memchr(line, '\n', (size_t)(end - line))) != NULL;
         line = newline + 1) {
        *newline = '\0';
        CLEANUP_JSON cJSON *json = cJSON_ParseWithLengthOpts(line, (size_t)(newline - line) + 1, NULL, true);
        if (json != NULL)
            write_json(&expected, json);
    }
    REQUIRE(harvest.past_limit || text_equals(buffer_text(&harvest.items), buffer_text(&expected)));
}

/* Whatever JSON the input is, a page that holds it as its items gives just those, and none of it when it
 * stands elsewhere in the page. */
void fuzz_list(struct fuzz_input *input) {
    struct harvest raw = split_both_ways(input, false);
    harvest_free(&raw);
    CLEANUP_JSON cJSON *json = cJSON_Parse(input->text);
    if (json == NULL)
        return;
    CLEANUP_FREE char *item = fuzz_pick(input, 2) == 0 ? cJSON_Print(json) : cJSON_PrintUnformatted(json);
    CLEANUP_JSON cJSON *printed = cJSON_Parse(item);
    CLEANUP_BUFFER struct buffer page = {0};
    CLEANUP_BUFFER struct buffer expected = {0};
    buffer_append_format(&page, "{\"before\":%s,\"items\":[%s,%s],\"after\":%s}", item, item, item, item);
    write_json(&expected, printed);
    write_json(&expected, printed);
    struct fuzz_input wrapped = {.text = page.data, .length = page.length, .random = input->random};
    CLEANUP(harvest_free) struct harvest harvest = split_both_ways(&wrapped, false);
    REQUIRE(harvest.past_limit || text_equals(buffer_text(&harvest.items), buffer_text(&expected)));
}
