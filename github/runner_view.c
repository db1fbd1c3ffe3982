#include "github/runner_view.h"

#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/base64.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"

enum {
    FILE_LIMIT = 1 << 20
};

static const char *after_byte_order_mark(const struct buffer *contents) {
    const char *rest = text_after(buffer_text(contents), "\xEF\xBB\xBF");
    return rest != NULL ? rest : buffer_text(contents);
}

const char *runner_view_next(const struct buffer *list, const char *previous) {
    size_t offset = previous != NULL ? (size_t)(previous - list->data) + strlen(previous) + 1 : 0;
    return offset < list->length ? list->data + offset : NULL;
}

static void append_list(struct buffer *list, char *const *items) {
    /* musl maps and unmaps memory at each step of a buffer's growth. */
    size_t total = 0;
    for (char *const *item = items; item != NULL && *item != NULL; item++)
        total += strlen(*item) + 1;
    buffer_reserve(list, total);
    for (; items != NULL && *items != NULL; items++)
        buffer_append(list, *items, strlen(*items) + 1);
}

/* Appends nothing unless the whole list can be read. */
static bool append_process_list(struct buffer *list, pid_t process, const char *name) {
    char path[64];
    text_format(path, sizeof path, "/proc/%d/%s", (int)process, name);
    CLEANUP_BUFFER struct buffer contents = {0};
    if (process <= 0 || !file_read(path, FILE_LIMIT, &contents, NULL) || contents.length == 0)
        return false;
    buffer_append(list, contents.data, contents.length + 1);
    return true;
}

/* The runner's folder is the parent of the one that holds the listener's executable. */
static void locate_listener(struct runner_view *view, pid_t listener) {
    char path[PATH_MAX];
    char root[sizeof view->root];
    text_format(root, sizeof root, "/proc/%d/root", (int)listener);
    if (listener <= 0 || access(root, X_OK) != 0)
        return;
    text_copy(view->root, sizeof view->root, root);

    char executable[PATH_MAX] = "";
    text_format(path, sizeof path, "/proc/%d/exe", (int)listener);
    if (readlink(path, executable, sizeof executable - 1) > 0 &&
        text_ends_with(executable, "/Runner.Listener")) {
        *strrchr(executable, '/') = '\0';
        text_format(view->folder, sizeof view->folder, "%s%s/..", root, executable);
    }
}

static bool read_from_folder(const struct runner_view *view, const char *name, struct buffer *contents) {
    char path[PATH_MAX];
    text_format(path, sizeof path, "%s/%s", view->folder, name);
    return view->folder[0] != '\0' && file_read(path, FILE_LIMIT, contents, NULL);
}

/* The listener takes each line as it stands: it knows no quotes, comments or `export`. */
static void append_env_file(struct runner_view *view) {
    CLEANUP_BUFFER struct buffer contents = {0};
    if (!read_from_folder(view, ".env", &contents)) {
        view->variables.failed |= contents.failed;
        return;
    }
    for (const char *line = after_byte_order_mark(&contents); *(line += strspn(line, "\r\n")) != '\0';) {
        size_t length = strcspn(line, "\r\n");
        buffer_append(&view->variables, line, length);
        buffer_append(&view->variables, "", 1);
        line += length;
    }
}

static cJSON *parse_base64(const char *text) {
    CLEANUP_BUFFER struct buffer decoded = {0};
    return base64_decode(text, &decoded) ? cJSON_Parse(after_byte_order_mark(&decoded)) : NULL;
}

bool runner_view_load(struct runner_view *view, const struct runner_source *source) {
    *view = (struct runner_view){0};
    text_copy(view->folder, sizeof view->folder, source->folder != NULL ? source->folder : "");
    locate_listener(view, source->listener);
    if (!append_process_list(&view->variables, source->listener, "environ"))
        append_list(&view->variables, source->environment);
    append_env_file(view);
    append_process_list(&view->arguments, source->listener, "cmdline");
    append_list(&view->arguments, source->arguments);
    view->jit_config = parse_base64(runner_view_setting(view, "jitconfig"));
    return !view->variables.failed && !view->arguments.failed;
}

void runner_view_free(struct runner_view *view) {
    buffer_free(&view->variables);
    buffer_free(&view->arguments);
    json_cleanup(&view->jit_config);
}

static const char *find_variable(const struct runner_view *view, const char *name,
                                 int (*compare)(const char *, const char *, size_t)) {
    const char *value = "";
    size_t length = strlen(name);
    for (const char *entry = NULL; (entry = runner_view_next(&view->variables, entry)) != NULL;) {
        if (compare(entry, name, length) == 0 && entry[length] == '=')
            value = entry + length + 1;
    }
    return value;
}

const char *runner_view_variable(const struct runner_view *view, const char *name) {
    return find_variable(view, name, strncmp);
}

bool runner_view_switch(const struct runner_view *view, const char *name) {
    const char *value = runner_view_variable(view, name);
    return strcmp(value, "1") == 0 || strcasecmp(value, "true") == 0 || strcasecmp(value, "$true") == 0;
}

const char *runner_view_setting(const struct runner_view *view, const char *name) {
    for (const char *word = NULL; (word = runner_view_next(&view->arguments, word)) != NULL;) {
        const char *value = runner_view_next(&view->arguments, word);
        if (text_starts_with(word, "--") && strcasecmp(word + 2, name) == 0 && value != NULL &&
            !text_starts_with(value, "--"))
            return value;
    }
    char variable[64];
    text_format(variable, sizeof variable, "ACTIONS_RUNNER_INPUT_%s", name);
    return find_variable(view, variable, strncasecmp);
}

cJSON *runner_view_file(const struct runner_view *view, const char *name) {
    const char *encoded = cJSON_GetStringValue(json_member(view->jit_config, name));
    if (encoded != NULL)
        return parse_base64(encoded);
    CLEANUP_BUFFER struct buffer contents = {0};
    return read_from_folder(view, name, &contents) ? cJSON_Parse(after_byte_order_mark(&contents)) : NULL;
}
