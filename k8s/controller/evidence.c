#include "k8s/controller/evidence.h"

/* A job can write its own pod's conditions, so ARC's word that there is a job overrules them, except for the
 * two verdicts that are about just that. */
static bool contradicts_assignment(const struct dossier *dossier) {
    enum reason reason = dossier->pod.diagnosis.reason;
    return dossier->runner.has_job && reason != REASON_JOB_ASSIGNMENT_LOST && reason != REASON_LISTENER_HUNG;
}

static enum evidence weigh_running(const struct dossier *dossier) {
    const struct diagnosis *pod = &dossier->pod.diagnosis;
    if (!pod->from_runner || contradicts_assignment(dossier))
        return EVIDENCE_ALIVE;
    if (pod->trouble != TROUBLE_FAILURE || dossier->runner.has_job)
        return EVIDENCE_DOUBTFUL;
    /* A stopped runner whose container the kubelet restarts may be back at any moment. */
    bool stopped = pod->runner_stopped && !pod->restartable;
    bool never_configured = pod->reason == REASON_NOT_CONFIGURED && !pod->registered;
    return stopped || never_configured ? EVIDENCE_DEAD : EVIDENCE_DOUBTFUL;
}

enum evidence evidence_weigh(const struct dossier *dossier, const struct grounds *grounds) {
    const struct diagnosis *pod = &dossier->pod.diagnosis;
    if (dossier->runner.shared || dossier_is_unread(dossier))
        return EVIDENCE_ALIVE;
    if (!dossier->pod.object.present || pod->stage == STAGE_ENDED || grounds->node_gone)
        return EVIDENCE_DEAD;
    if (pod->busy)
        return EVIDENCE_ALIVE;
    if (pod->stage == STAGE_NOT_STARTED)
        return dossier->pod.listed ? EVIDENCE_ALIVE : EVIDENCE_UNSTARTED;
    return pod->stage == STAGE_RESTARTING ? EVIDENCE_DOUBTFUL : weigh_running(dossier);
}

/* Whether a graceful deletion of the pod is harmless: no runner is up, or its supervisor knows of no job and
 * would let one that has just arrived finish. */
static bool stops_safely(const struct dossier *dossier) {
    const struct diagnosis *pod = &dossier->pod.diagnosis;
    if (pod->busy || dossier->runner.shared || dossier_is_unread(dossier))
        return false;
    /* With a job assigned, "not started" may only be the kubelet's silence, unless it has given a cause. */
    if (pod->stage != STAGE_RUNNING)
        return !dossier->runner.has_job || pod->trouble == TROUBLE_FAILURE || pod->stage == STAGE_ENDED;
    return pod->drains && !dossier->runner.has_job;
}

bool evidence_allows(const struct dossier *dossier, const struct grounds *grounds, enum action action) {
    enum evidence evidence = evidence_weigh(dossier, grounds);
    switch (action) {
    case ACTION_EXPLAIN:
    case ACTION_PROTECT:
    case ACTION_UNPROTECT:
        return true;
    case ACTION_FAIL:
        /* ARC does not look at the phase of a runner that is being deleted. */
        return evidence == EVIDENCE_DEAD ||
               (evidence == EVIDENCE_UNSTARTED && dossier->runner.object.deleted_at > 0);
    case ACTION_DELETE:
        return evidence == EVIDENCE_DEAD || evidence == EVIDENCE_UNSTARTED ||
               (grounds->deregisters_first &&
                (evidence == EVIDENCE_DOUBTFUL || (grounds->abandoned && stops_safely(dossier))));
    case ACTION_STOP_POD:
        return grounds->abandoned && stops_safely(dossier);
    case ACTION_PARK:
    case ACTION_REMOVE_LINKED_PODS:
    case ACTION_REMOVE_LINKED_SECRETS:
    case ACTION_RELEASE_REGISTRATION:
    case ACTION_RELEASE_RUNNER:
    case ACTION_RELEASE_POD:
        return evidence == EVIDENCE_DEAD;
    case ACTION_NONE:
    case ACTION_FORGET_SCALE_SET:
    case ACTION_COUNT:
        break;
    }
    return false;
}
