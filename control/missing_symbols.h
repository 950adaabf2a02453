/* The binaries whose frames lack names, with advice: for the route and for the command line. */
#pragma once

#include "base/output/table.h"
#include "query/output/report.h"
#include "symbols/advice.h"

#define MISSING_SYMBOLS_PATH "/api/v1/symbols/missing"

/* The engine's report that it adds to, and whose options it takes. */
static inline const struct report *missing_symbols_report(void)
{
    return report_find("unsymbolized");
}

struct missing_symbols {
    struct binaries binaries;
    struct advice *advice; /* one for each row */
};

/* The result is in the query's arena. */
MUST_CHECK struct error *missing_symbols_find(const struct query *query,
                                              const struct query_options *options,
                                              struct reader *reader, struct store_address store,
                                              struct missing_symbols *missing);

/* Fills and finishes the table. */
void missing_symbols_write(const struct missing_symbols *missing, struct table *table);
