/* Finds the targets that --scrape and --scrape-file name, as DNS and the files change. One thread
 * uses it at a time. */
#pragma once

#include "server/scrape/target.h"

struct discovery;

/* Leaves `*discovery` NULL if the options name no target. A wrong URL or file is an error. */
MUST_CHECK struct error *discovery_create(const struct options *options,
                                          struct discovery **discovery);
/* Accepts NULL. */
void discovery_destroy(struct discovery *discovery);

/* Looks at the next file or name that is due, which may block. False if none is. */
bool discovery_step(struct discovery *discovery);
/* Whether the targets have changed since the last discovery_list. */
bool discovery_has_news(const struct discovery *discovery);
/* Appends copies of the targets. Of those with one address, port and path, the first counts. */
MUST_CHECK struct error *discovery_list(struct discovery *discovery, struct target_list *list);
/* Why a file or a name is failing, or NULL. It lasts until the next step. */
const char *discovery_failure(const struct discovery *discovery);
