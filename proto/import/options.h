/* The options of an import, which the command line and the API share. */
#pragma once

#include "config/options.h"
#include "model/origin.h"

/* Reads the options of GROUP_ORIGIN. The origin lives in their arena. */
MUST_CHECK struct error *origin_from_options(const struct options *options, struct origin *origin);
