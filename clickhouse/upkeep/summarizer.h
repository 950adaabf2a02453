/* Keeps the fleet's summaries (period_tree.h) up to date, one piece of work at a time. Each period
 * is the job of one of the nodes that have reported lately. Where two think it theirs, work is done
 * twice, and nothing else comes of it. One thread uses it. */
#pragma once

#include "base/budget.h"
#include "config/options.h"

struct fleet_summarizer_options {
    const struct options *options; /* they name a ClickHouse, and must last */
    struct budget *budget;
    uint64_t node;
    /* As in struct query. */
    bool (*proceed)(void *context, const char *what, uint64_t count);
    void *context;
};

struct fleet_summarizer;

MUST_CHECK struct error *fleet_summarizer_create(const struct fleet_summarizer_options *options,
                                                 struct fleet_summarizer **summarizer);
/* Accepts NULL. */
void fleet_summarizer_destroy(struct fleet_summarizer *summarizer);

struct fleet_summarizer_step {
    bool has_looked;
    uint64_t backlog; /* then: the whole fleet's samples whose summary was due */
    bool is_waiting;  /* some block is needed */
    bool has_worked;  /* the next step should follow at once */
};

MUST_CHECK struct error *fleet_summarizer_step(struct fleet_summarizer *summarizer,
                                               struct fleet_summarizer_step *step);
