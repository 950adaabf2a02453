#include "query/findings/search.h"

#include "query/findings/finding_id.h"

#include <math.h>

struct error *search_start_finding(struct search *search, const struct costs *costs,
                                   uint32_t function, const double scales[SIDE_COUNT],
                                   struct finding *finding)
{
    struct session *session = search->plan.session;
    const struct subject *subject = search->subject;
    const struct frame *frame = &costs->functions.items[function];
    *finding = (struct finding){
        .at = {.service_name = subject->service_name, .environment = subject->environment},
        .type = subject->selection.type,
        .frame = *frame,
        .stack = costs_stack_of(costs, session->query->arena, function, scales)};
    bool ok = finding->stack.data && session_keep(session, frame->name, &finding->frame.name) &&
              session_keep(session, frame->file, &finding->frame.file);
    return ok ? NULL : session_error(session);
}

bool search_select(struct search *search, const struct release *release, struct interval time,
                   struct selection *selection)
{
    *selection = search->subject->selection;
    selection->from = time.from;
    selection->to = time.to;
    return !search->releases.key.size ||
           selection_add_equal(&search->plan.session->arena, selection, search->releases.key,
                               release->version, selection);
}

struct error *search_add_finding(struct search *search,
                                 const struct release *const releases[SIDE_COUNT],
                                 struct finding *finding)
{
    struct session *session = search->plan.session;
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (!session_keep(session, releases[side]->version, &finding->at.versions[side]))
            return session_error(session);
    finding->id = finding_id_of(finding);
    vector_each (known, &search->findings->rows)
        if (known->id == finding->id &&
            (finding->kind == FINDING_LEAK ||
             fabs((double)known->at.time - (double)finding->at.time) < COMPARED_TIME))
            return NULL;
    return finding->link.data &&
                   vector_push(session->query->arena, &search->findings->rows, *finding)
               ? NULL
               : session_error(session);
}
