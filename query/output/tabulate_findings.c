#include "query/findings/finding_id.h"
#include "query/output/tabulate.h"

#include <math.h>

static struct formatted format_amount(struct text unit, double amount)
{
    struct formatted shown;
    if (text_starts_with(unit, "bytes"))
        return format_size(saturate((__int128)amount));
    if (!text_is(unit, "cores") && fabs(amount) >= 100)
        return format_integer(saturate((__int128)round(amount)));
    snprintf(shown.text, sizeof(shown.text), "%.3g", amount);
    return shown;
}

/* Its figures in words, since the rows of a table for people differ in their units. */
static const char *describe_change(struct arena *arena, const struct finding *finding)
{
    struct text unit = finding->unit;
    struct formatted before = format_amount(unit, finding->before),
                     after = format_amount(unit, finding->after);
    if (finding->kind == FINDING_LEAK)
        return arena_printf(arena, "%s to %s (+%s/h)", before.text, after.text,
                            format_amount(unit, finding->rate).text);
    return arena_printf(arena, "%s to %s%s (%+.1f%%)", before.text, after.text,
                        text_is(unit, "cores") ? " cores" : "/s", finding->points);
}

static void add_printed(struct result_table *table, const char *text)
{
    if (!text && !table->error)
        table->error = arena_error(table->arena);
    result_table_text(table, text_of(text));
}

static void add_deploy_columns(struct result_table *table, bool has_environment, bool has_versions)
{
    result_table_columns(table, COLUMNS({"service_name", COLUMN_TEXT, 2},
                                        {"environment", COLUMN_TEXT, has_environment ? 2 : 0},
                                        {"time", COLUMN_TIME, 4},
                                        {"base_version", COLUMN_TEXT, has_versions ? 4 : 0},
                                        {"version", COLUMN_TEXT, has_versions ? 4 : 0}));
}

static void add_deploy(struct result_table *table, const struct deploy *deploy)
{
    result_table_text(table, deploy->service_name);
    result_table_text(table, deploy->environment);
    result_table_integer(table, deploy->time / SECOND * SECOND);
    result_table_text(table, deploy->versions[SIDE_BASE]);
    result_table_text(table, deploy->versions[SIDE_MAIN]);
}

static void add_finding(struct result_table *table, const struct finding *finding)
{
    add_printed(table, arena_printf(table->arena, "%s", finding_id_format(finding->id).text));
    result_table_text(table, text_of(finding_kind_name(finding->kind)));
    add_deploy(table, &finding->at);
    result_table_text(table, finding->frame.name);
    result_table_text(table, finding->type);
    add_printed(table, describe_change(table->arena, finding));
    result_table_text(table, finding->unit);
    result_table_real(table, finding->before);
    result_table_real(table, finding->after);
    result_table_real(table, finding->points);
    if (finding->kind == FINDING_LEAK)
        result_table_real(table, finding->rate);
    else
        result_table_null(table);
    result_table_text(table, finding->stack);
    result_table_text(table, finding->frame.file);
    if (finding->frame.line)
        result_table_integer(table, finding->frame.line);
    else
        result_table_null(table);
    result_table_integer(table, finding->dismissed);
    result_table_text(table, finding->link);
}

struct error *tabulate_findings(const struct query *query, const struct query_options *options,
                                struct result_table *table)
{
    struct findings findings;
    struct error *err = query_findings(query, options, &findings);
    if (err)
        return err;
    *table = result_table_for(query, findings.summary);
    table->row_count = findings.row_count;
    bool has_environment = false, has_versions = false;
    vector_each (finding, &findings.rows) {
        has_environment |= finding->at.environment.size != 0;
        has_versions |= finding->at.versions[SIDE_MAIN].size != 0;
    }
    result_table_columns(table, COLUMNS({"id", COLUMN_TEXT, 5}, {"kind", COLUMN_TEXT, 1}));
    add_deploy_columns(table, has_environment, has_versions);
    result_table_columns(table, COLUMNS({"function", COLUMN_TEXT, TABLE_LAST_POSITION},
                                        {"type", COLUMN_TEXT, 3}, {"change", COLUMN_TEXT, 3},
                                        {"unit", COLUMN_TEXT, 0}, {"before", COLUMN_NUMBER, 0},
                                        {"after", COLUMN_NUMBER, 0}, {"points", COLUMN_POINTS, 0},
                                        {"rate", COLUMN_NUMBER, 0}, {"stack", COLUMN_TEXT, 0},
                                        {"file", COLUMN_TEXT, 0}, {"line", COLUMN_INTEGER, 0},
                                        {"dismissed", COLUMN_BOOLEAN, options->dismissed ? 6 : 0},
                                        {"link", COLUMN_TEXT, 0}));
    vector_each (finding, &findings.rows)
        add_finding(table, finding);
    return result_table_error(table);
}

struct error *tabulate_deploys(const struct query *query, const struct query_options *options,
                               struct result_table *table)
{
    struct deploys deploys;
    struct error *err = query_deploys(query, options, &deploys);
    if (err)
        return err;
    *table = result_table_for(query, deploys.summary);
    table->row_count = deploys.row_count;
    bool has_environment = false;
    vector_each (deploy, &deploys.rows)
        has_environment |= deploy->environment.size != 0;
    add_deploy_columns(table, has_environment, true);
    vector_each (deploy, &deploys.rows)
        add_deploy(table, deploy);
    return result_table_error(table);
}
