/* Stands in front of some of SQLite's own functions in a user's SQL.
 *
 * SQLite cannot be stopped inside a function, and some take time in proportion to the product of
 * their arguments' lengths. A call that could take more than about a second is refused.
 *
 * To SQLite, each dot in a JSON path leads into an object, so a key such as k8s.pod.name gives NULL
 * unless it is quoted. Where the path finds nothing and the quoted key does, the key is used.
 *
 * A function that has been replaced cannot be called on its connection any more, so the originals
 * run on a second, empty one. */
#pragma once

#include "base/text.h"

struct sqlite3;
struct sql_guards;

/* Guards the functions that `statement` mentions. The others stay as they are, and cost nothing.
 * `must_stop` is asked before each guarded call.
 * `*guards` is NULL at first, is set even on failure, and must outlast the connection's statements.
 */
MUST_CHECK struct error *sql_guards_install(struct sqlite3 *connection, struct text statement,
                                            int (*must_stop)(void *context), void *context,
                                            struct sql_guards **guards);
/* Accepts NULL. */
void sql_guards_destroy(struct sql_guards *guards);
