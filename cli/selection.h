/* What the commands that query have in common: the engine on --db, progress, Ctrl-C and notes. */
#pragma once

#include "cli/client.h"
#include "cli/command.h"
#include "query/engine/results.h"

/* Opens the engine on --db, for a query in the options' arena that shows its progress and stops on
 * Ctrl-C. The command should set `stops_itself`. `*engine` is the caller's to release. */
MUST_CHECK struct error *command_query(const struct options *options, struct engine **engine,
                                       struct query *query);

/* Makes the times absolute, for a server whose time zone or clock may differ. */
MUST_CHECK struct error *pin_times(struct options *options);
/* client_call for a request that has only options, so that a refusal of it is wrong usage. */
MUST_CHECK struct error *forward_selection(struct client *client, struct client_call call);

/* Writes a result's notes to standard error. */
void note_all(const struct summary *summary);

/* Prints, in --format, the answer of a route that takes the options of `report`. */
struct client;
struct report;
MUST_CHECK struct error *forward_report(struct client *client, const char *path,
                                        const struct report *report, const struct options *options,
                                        struct sink *out);

/* Prints a report of query/output/report.h in --format, from --server or else from --db. A diff
 * whose gate fails is printed, and is then an error. */
MUST_CHECK struct error *run_report(const char *name, const struct options *options,
                                    struct sink *out);
