/* For k8s/client only: an Event's name and its JSON. The caller frees each result. Exits when memory runs
 * out. */
#pragma once

#include <stdint.h>

#include "k8s/client/events.h"

/* How often it has happened, and when, in seconds since the epoch. */
struct kube_tally {
    long long count;
    double first_seen;
    double last_seen;
};

uint64_t kube_event_hash(const struct kube_event *event);
char *kube_event_name(const char *object_name, uint64_t hash);

cJSON *kube_event_object(const struct kube_event *event, struct kube_tally tally, const char *name,
                         const char *component);
/* A merge patch for a repeat, which is refused unless the Event is still at `version`. */
cJSON *kube_event_patch(const struct kube_event *event, struct kube_tally tally, const char *version);
