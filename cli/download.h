/* Fetches the profile that `import URL` names. */
#pragma once

#include "config/options.h"
#include "model/label.h"

struct download {
    const char *name; /* the URL without its password and query, for messages */
    struct text bytes;
    struct labels resource;
};

bool is_url(const char *operand);

/* A program's root stands for its CPU profile. What comes from under /debug/pprof is labelled as
 * the scraper would label it, unless `given` says otherwise; anything else has just those.
 * The results are in `arena`. */
MUST_CHECK struct error *download_profile(const struct options *options, const char *url,
                                          struct labels given, struct arena *arena,
                                          struct download *download);
