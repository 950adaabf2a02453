/* Source files in a git repository, as they were at a revision. */
#pragma once

#include "symbols/source/path.h"

/* As source_folder_read. ERROR_NOT_FOUND unless `folder` is a repository that has the revision. */
MUST_CHECK struct error *source_git_read(const char *folder, struct text revision,
                                         struct path_match *match, struct text *contents);
