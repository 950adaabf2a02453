/* The only header of this folder that others may include. */
#pragma once

#include "config/options.h"

/* Serves until SIGTERM or SIGINT, and then drains. Prints its addresses to standard output. */
MUST_CHECK struct error *server_run(const struct options *options);
