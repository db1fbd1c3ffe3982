/* The runner's configuration as its listener would read it: variables, command-line settings and JSON
 * files. */
#pragma once

#include <cjson/cJSON.h>
#include <limits.h>
#include <stdbool.h>

#include "base/buffer.h"
#include "github/runner_source.h"

/* Owns all that it holds, and all text that its functions return. */
struct runner_view {
    struct buffer variables; /* NAME=VALUE, each ending in NUL; the last of a name wins */
    struct buffer arguments; /* each ending in NUL */
    char folder[PATH_MAX];   /* "" when unknown */
    char root[32];           /* what to put before a path of the runner's; "" for our own file system */
    cJSON *jit_config;       /* file names to their contents in base64; NULL without a sound one */
};

/* False when memory ran out. The view must be freed either way. */
bool runner_view_load(struct runner_view *view, const struct runner_source *source);
void runner_view_free(struct runner_view *view);

/* "" when unset. The runner's .env file overrides its environment. */
const char *runner_view_variable(const struct runner_view *view, const char *name);
/* True for what the runner takes for true. */
bool runner_view_switch(const struct runner_view *view, const char *name);
/* The value of --NAME, else of ACTIONS_RUNNER_INPUT_<NAME>, in any case; else "". */
const char *runner_view_setting(const struct runner_view *view, const char *name);
/* A file such as ".runner", from the JIT config or else the folder. The caller frees it. NULL when it is
 * absent or not JSON. The runner ignores the case of keys, as cJSON_GetObjectItem does. */
cJSON *runner_view_file(const struct runner_view *view, const char *name);

/* Steps through `variables` or `arguments`: NULL gives the first, and follows the last. */
const char *runner_view_next(const struct buffer *list, const char *previous);
