/* Prometheus's lists of targets, in JSON or YAML: groups with `targets` and `labels`. */
#pragma once

#include "server/scrape/target.h"

/* Appends the targets. An error names the line. */
MUST_CHECK struct error *file_sd_parse(struct text contents, struct target_list *list);
