#include "cli/selection.h"
#include "query/output/report.h"

static struct error *run(const struct options *options, struct sink *out)
{
    return run_report("diff", options, out);
}

const struct command diff_command = {
    .name = "diff",
    .summary = "compare two periods or two selections",
    .description =
        "The base is the same selection, with each --base- option in place of its namesake. It "
        "is\n"
        "scaled to the same profiled time or number of profiles. Points are a change in percent "
        "of the\n"
        "scaled base's total. A change is significant if neither sampling nor the spread between\n"
        "profiles explains it. With --fail-over, the exit status is 1 if a function or the whole "
        "grew\n"
        "significantly and by more points than that, or if either side is empty.\n",
    .examples = "profstore diff --select '{service.name=\"api\"}' --base-from -2h --from -1h\n"
                "profstore diff --base-select '{service.version=\"1.4\"}' \\\n"
                "               --select '{service.version=\"1.5\"}' --fail-over 2\n",
    .options = {GROUP_SELECTION | GROUP_BASE_SELECTION | GROUP_CLIENT | GROUP_FLEET,
                {DIFF_OPTIONS, OPTION_FORMAT, OPTION_MEMORY}},
    .stops_itself = true,
    .run = run,
};
