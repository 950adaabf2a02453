#include "cli/selection.h"
#include "query/output/report.h"

static struct error *run(const struct options *options, struct sink *out)
{
    if (!options_given(options, OPTION_FUNCTION))
        return run_report("top", options, out);
    if (options_given(options, OPTION_BY) || options_given(options, OPTION_SORT))
        return error_new(ERROR_USAGE, "--function shows callers and callees, and so takes neither "
                                      "--by nor --sort; --focus selects the stacks of a function");
    return run_report("callers", options, out);
}

const struct command top_command = {
    .name = "top",
    .summary = "show the functions, or the attribute values, that cost the most",
    .description =
        "Self is what was measured in a function itself, and total adds all that it calls. Values "
        "are\n"
        "time where that is known, and else in the sample unit. It shows 20 rows unless --limit "
        "says\n"
        "otherwise. With --function, it shows the callers and callees of that function.\n",
    .examples = "profstore top --select '{service.name=\"api\"}' --from -15m\n"
                "profstore top --by k8s.namespace.name --from -1h\n"
                "profstore top --type inuse --granularity line --limit 0 --format csv\n"
                "profstore top --function runtime.mallocgc\n",
    .options = {GROUP_SELECTION | GROUP_CLIENT | GROUP_FLEET,
                {TOP_OPTIONS, OPTION_FUNCTION, OPTION_FORMAT, OPTION_OUTPUT, OPTION_MEMORY}},
    .stops_itself = true,
    .run = run,
};
