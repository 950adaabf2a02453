/* A finding's id, by which it is dismissed. It is made from what the finding is about, and not from
 * its figures or time, which move as data arrives. Its last two digits check the others. */
#pragma once

#include "base/units.h"
#include "query/findings/findings.h"

uint64_t finding_id_of(const struct finding *finding);
struct formatted finding_id_format(uint64_t id);
/* ERROR_USAGE unless it could be an id. */
MUST_CHECK struct error *finding_id_parse(struct text text, uint64_t *id);
