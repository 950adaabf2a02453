/* The formats of an export, which the command line and the API share. */
#pragma once

#include "config/options.h"
#include "query/export/export.h"

struct export_format {
    const char *name;
    const char *content_type;
    const char *extension; /* with its dot */
    bool is_binary;
};

/* The one that OPTION_EXPORT_FORMAT names. ERROR_USAGE if it was not given. */
MUST_CHECK struct error *export_format_find(const struct options *options,
                                            const struct export_format **format);

/* Writes a selection. OTLP has later symbols only if `symbolized`, and the others always do.
 * A failure of the sink ends it, and is returned as a copy. */
MUST_CHECK struct error *export_write(const struct query *query,
                                      const struct query_options *options,
                                      const struct export_format *format, bool symbolized,
                                      struct sink *sink, struct summary *summary);
