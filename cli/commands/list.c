#include "base/output/table.h"
#include "cli/selection.h"

static struct error *run(const struct options *options, struct sink *out)
{
    const char *what = options->operands.count ? options->operands.items[0] : "profiles";
    bool of_values = !strcmp(what, "values");
    if (!of_values && strcmp(what, "profiles") != 0 && strcmp(what, "types") != 0 &&
        strcmp(what, "attributes") != 0)
        return error_new(ERROR_USAGE,
                         "cannot list '%s': only profiles, types, attributes or values", what);
    if (options->operands.count != (of_values ? 2 : MIN(options->operands.count, 1)))
        return error_new(ERROR_USAGE, of_values ? "say of which attribute: list values KEY"
                                                : "only list values takes a key");
    struct options with_key = *options;
    struct error *err =
        of_values ? options_add(&with_key, OPTION_KEY, text_of(options->operands.items[1])) : NULL;
    /* A script that lists wants it all. */
    if (!err && !options_given(options, OPTION_LIMIT) &&
        options_integer(options, OPTION_FORMAT) != TABLE_ALIGNED)
        err = options_add(&with_key, OPTION_LIMIT, TEXT("0"));
    return err ? err : run_report(what, &with_key, out);
}

const struct command list_command = {
    .name = "list",
    .summary = "list profiles, their types, or their attributes",
    .operands = "[profiles | types | attributes | values KEY]",
    .description = "Lists the profiles that have a selected sample, the newest first, with their "
                   "comments and\n"
                   "documentation links. It covers every type unless --type names one. A table "
                   "shows 100 profiles\n"
                   "unless --limit says otherwise; CSV and JSON have them all.\n",
    .examples = "profstore list --select '{service.name=\"api\"}' --from -15m\n"
                "profstore list --trace 4bf92f3577b34da6a3ce929d0e0e4736\n"
                "profstore list values service_name\n",
    .most_operands = 2,
    .options = {GROUP_SELECTION | GROUP_CLIENT | GROUP_FLEET,
                {OPTION_LIMIT, OPTION_FORMAT, OPTION_OUTPUT, OPTION_MEMORY}},
    .stops_itself = true,
    .run = run,
};
