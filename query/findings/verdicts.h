/* The findings of earlier searches, each under a hash of all that they depend on. With them a
 * server reads a deploy once, and not at each refresh. Any number of threads may use them at once.
 */
#pragma once

#include "base/containers/map.h"
#include "query/findings/findings.h"

#include <pthread.h>

struct verdict_generation {
    struct arena arena;
    struct map numbers;
    VECTOR(finding_vector) lists;
};

/* Those that are asked for move to the young generation. Once that is full, the old one goes. */
struct verdicts {
    pthread_mutex_t lock;
    struct verdict_generation young, old;
};

void verdicts_init(struct verdicts *verdicts);
void verdicts_deinit(struct verdicts *verdicts);

/* Appends copies, in the arena. */
MUST_CHECK struct error *verdicts_recall(struct verdicts *verdicts, struct hash key,
                                         struct arena *arena, finding_vector *findings,
                                         bool *is_known);
MUST_CHECK struct error *verdicts_remember(struct verdicts *verdicts, struct hash key,
                                           const finding_vector *findings);
