/* The parameters of the API's queries. */
#pragma once

#include "server/route.h"

/* request_options, with `extra` accepted too. A body is read as a form with more parameters: a path
 * in a deep tree is longer than a URL may be. */
MUST_CHECK struct error *api_options(struct request *request, const struct option_set *accepted,
                                     enum option_id extra, struct options *options);
