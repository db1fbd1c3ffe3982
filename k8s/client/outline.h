/* What can be saved of an object that is past a limit or malformed: its metadata, which is small and comes
 * before the bulk. With that, the object need not be taken for absent. */
#pragma once

#include <cjson/cJSON.h>

/* `text` is an object or a watch event, and may be cut short. The result has the same shape, but holds only
 * `metadata` (less `managedFields`) and an event's `type`. The caller frees it. NULL if nothing is found. */
cJSON *kube_outline(const char *text);
