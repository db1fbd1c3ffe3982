#include "cli/flags.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/duration.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/output.h"

enum {
    VARIABLE_SIZE = 64,
    LARGEST_COUNT = 1000000
};

struct common_options {
    const char *log_format;
    bool help;
};

static const struct flag common_flags[] = {
    {.name = "log-format",
     .type = FLAG_TEXT,
     .offset = offsetof(struct common_options, log_format),
     .placeholder = "FORMAT",
     .fallback = "text",
     .check = output_check_format,
     .help = "our own log lines, as text or json"},
    {.name = "help",
     .letter = 'h',
     .type = FLAG_SWITCH,
     .offset = offsetof(struct common_options, help),
     .help = "show this help"},
    {0},
};

struct parser {
    const struct flag *flags;
    void *options;
    struct common_options common;
    struct error *error;
    bool failed;
};

static void *field_of(const struct flag *flag, void *options) {
    return (char *)options + flag->offset;
}

static bool parse_switch(const char *text, bool *value, struct error *error) {
    static const char *const spellings[] = {"false", "true", "0", "1", "no", "yes", "off", "on"};
    for (size_t index = 0; index < ARRAY_LENGTH(spellings); index++) {
        if (strcasecmp(text, spellings[index]) == 0) {
            *value = index % 2 == 1;
            return true;
        }
    }
    return error_set(error, EINVAL, "\"%s\" is neither true nor false", text);
}

static bool store(const struct flag *flag, void *field, const char *text, struct error *error) {
    if (*text == '\0')
        return error_set(error, EINVAL, "the value is empty");
    if (flag->check != NULL && !flag->check(text, error))
        return false;
    long long count = 0;
    struct flag_list *list = field;
    switch (flag->type) {
    case FLAG_SWITCH:
        return parse_switch(text, field, error);
    case FLAG_DURATION:
        return duration_parse(text, field, error);
    case FLAG_COUNT:
        if (!text_parse_integer(text, 0, LARGEST_COUNT, &count))
            return error_set(error, EINVAL, "\"%s\" is not a whole number from 0 to %d", text, LARGEST_COUNT);
        *(unsigned *)field = (unsigned)count;
        break;
    case FLAG_LIST:
        if (list->count == FLAG_LIST_LIMIT)
            return error_set(error, E2BIG, "given more than %d times", FLAG_LIST_LIMIT);
        list->values[list->count++] = text;
        break;
    case FLAG_TEXT:
        *(const char **)field = text;
        break;
    }
    return true;
}

static void fail(struct parser *parser, const char *source, const char *problem) {
    if (!parser->failed)
        error_set(parser->error, EINVAL, "%s: %s", source, problem);
    parser->failed = true;
}

static void set(struct parser *parser, const struct flag *flag, void *field, const char *text,
                const char *variable) {
    struct error problem = {0};
    if (store(flag, field, text, &problem))
        return;
    char source[2 * VARIABLE_SIZE];
    if (variable != NULL)
        text_format(source, sizeof source, "--%s (from %s)", flag->name, variable);
    else
        text_format(source, sizeof source, "--%s", flag->name);
    fail(parser, source, problem.message);
}

static void set_list_from_variable(struct parser *parser, const struct flag *flag, struct flag_list *list,
                                   const char *text, const char *variable) {
    const char *separators = flag->commas ? ", \r\n" : "\r\n";
    char *position = NULL;
    list->storage = memory_must_copy(text);
    for (const char *value = strtok_r(list->storage, separators, &position); value != NULL;
         value = strtok_r(NULL, separators, &position))
        set(parser, flag, list, value, variable);
}

static void read_defaults_and_environment(struct parser *parser, const struct flag *flags, void *options) {
    for (const struct flag *flag = flags; flag != NULL && flag->name != NULL; flag++) {
        void *field = field_of(flag, options);
        if (flag->fallback != NULL)
            set(parser, flag, field, flag->fallback, NULL);
        char variable[VARIABLE_SIZE];
        text_format(variable, sizeof variable, "RUNNER_SUPERVISOR_%s", flag->name);
        for (char *letter = variable; *letter != '\0'; letter++)
            *letter = (char)(*letter == '-' ? '_' : toupper((unsigned char)*letter));
        const char *text = getenv(variable);
        if (text_is_empty(text) || field == &parser->common.help)
            continue;
        if (flag->type == FLAG_LIST)
            set_list_from_variable(parser, flag, field, text, variable);
        else
            set(parser, flag, field, text, variable);
    }
}

/* Finds the row for "--name", "--name=value", "-x", "-xvalue" or "-x=value", and the attached value. */
static const struct flag *find(const struct flag *flags, const char *argument, const char **value) {
    for (const struct flag *flag = flags; flag != NULL && flag->name != NULL; flag++) {
        const char *rest = argument[1] == '-' ? text_after(argument + 2, flag->name) : NULL;
        bool is_long = rest != NULL && (*rest == '\0' || *rest == '=');
        if (!is_long && argument[1] != flag->letter)
            continue;
        rest = is_long ? rest : argument + 2;
        *value = *rest == '\0' ? NULL : *rest == '=' ? rest + 1 : rest;
        return flag;
    }
    return NULL;
}

/* The command line replaces a list that came from the environment. */
static void forget_environment(struct flag_list *list) {
    if (list->storage == NULL)
        return;
    free(list->storage);
    list->storage = NULL;
    list->count = 0;
}

/* Returns how many arguments it used. */
static size_t read_flag(struct parser *parser, char **argv) {
    const char *value = NULL;
    void *options = parser->options;
    const struct flag *flag = find(parser->flags, argv[0], &value);
    if (flag == NULL) {
        flag = find(common_flags, argv[0], &value);
        options = &parser->common;
    }
    if (flag == NULL) {
        char name[VARIABLE_SIZE];
        text_format(name, sizeof name, "%.*s", (int)strcspn(argv[0], "="), argv[0]);
        fail(parser, name, "unknown flag");
        return 1;
    }
    size_t used = 1;
    if (value == NULL && flag->type == FLAG_SWITCH)
        value = "true";
    else if (value == NULL && argv[1] != NULL && !text_starts_with(argv[1], "--"))
        value = argv[used++];
    if (value == NULL) {
        fail(parser, argv[0], "needs a value");
        return used;
    }
    if (flag->type == FLAG_LIST)
        forget_environment(field_of(flag, options));
    set(parser, flag, field_of(flag, options), value, NULL);
    return used;
}

bool flags_parse(const struct flag *flags, void *options, char **argv, bool stop_at_operand,
                 struct flag_result *result, struct error *error) {
    struct parser parser = {.flags = flags, .options = options, .error = error};
    read_defaults_and_environment(&parser, common_flags, &parser.common);
    read_defaults_and_environment(&parser, flags, options);
    size_t kept = 0;
    bool flags_ended = false;
    for (size_t index = 0; argv[index] != NULL;) {
        if (!flags_ended && text_equals(argv[index], "--")) {
            flags_ended = true;
            index++;
        } else if (!flags_ended && argv[index][0] == '-' && argv[index][1] != '\0') {
            index += read_flag(&parser, argv + index);
        } else {
            /* After an error, this may be the value of a mistyped flag rather than the command. */
            flags_ended = flags_ended || (stop_at_operand && !parser.failed);
            argv[kept++] = argv[index++];
        }
    }
    argv[kept] = NULL;
    *result = (struct flag_result){.operands = argv, .help = parser.common.help};
    log_use_json(text_equals(parser.common.log_format, "json"));
    return !parser.failed;
}

void flags_free(const struct flag *flags, void *options) {
    for (const struct flag *flag = flags; flag != NULL && flag->name != NULL; flag++) {
        if (flag->type == FLAG_LIST)
            forget_environment(field_of(flag, options));
    }
}

static void print_rows(const struct flag *flags, FILE *out) {
    for (const struct flag *flag = flags; flag != NULL && flag->name != NULL; flag++) {
        (void)fputs("  ", out);
        if (flag->letter != '\0')
            (void)fprintf(out, "-%c, ", flag->letter);
        (void)fprintf(out, "--%s", flag->name);
        if (flag->placeholder != NULL)
            (void)fprintf(out, " %s", flag->placeholder);
        (void)fprintf(out, "\n      %s%s", flag->help, flag->type == FLAG_LIST ? " (repeatable)" : "");
        if (flag->fallback != NULL)
            (void)fprintf(out, " (default %s)", flag->fallback);
        (void)fputc('\n', out);
    }
}

void flags_print_help(const struct flag *flags, FILE *out) {
    print_rows(flags, out);
    print_rows(common_flags, out);
    (void)fputs("\nEach flag is also a variable: --log-format is RUNNER_SUPERVISOR_LOG_FORMAT.\n", out);
}
