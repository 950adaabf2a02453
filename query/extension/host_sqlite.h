/* Comes before each file of the extension, and turns calls of SQLite into calls of its host's. */
#pragma once

#include <sqlite3ext.h>

SQLITE_EXTENSION_INIT3
