#include "cli/selection.h"

static struct error *run(const struct options *given, struct sink *out)
{
    struct options options = *given;
    struct error *err;
    if ((err = source_finder_check(&options)) ||
        (err = options_add(&options, OPTION_FUNCTION, text_of(options.operands.items[0]))))
        return err;
    return run_report("source", &options, out);
}

const struct command source_command = {
    .name = "source",
    .summary = "show a function's source, with what each line costs",
    .operands = "FUNCTION",
    .least_operands = 1,
    .most_operands = 1,
    .description = "Shows the text of FUNCTION, named as `top` names it, with self and total "
                   "beside each line. The\n"
                   "text comes from --source, at the profiles' own revision if that is a git "
                   "repository, or from\n"
                   "--debuginfod. With --server, it comes from the server's.\n",
    .examples = "profstore source main.parse --source ~/src/api --from -1h\n"
                "profstore source handle --source /app=./services/web --select service_name=web\n",
    .options = {GROUP_SELECTION | GROUP_CLIENT | GROUP_FLEET,
                {OPTION_MEMORY, OPTION_SOURCE, OPTION_DEBUGINFOD, OPTION_RAW_NAMES, OPTION_FORMAT,
                 OPTION_OUTPUT}},
    .stops_itself = true,
    .run = run,
};
