#include "storage/salvage.h"
#include "base/units.h"
#include "cli/command.h"

static void print_loss(void *out, const char *loss)
{
    print_line(out, loss);
}

static bool show_progress(void *context, uint64_t profiles)
{
    (void)context;
    progress("saved %s profiles", format_integer((int64_t)profiles).text);
    return !interrupted;
}

static struct error *run(const struct options *options, struct sink *out)
{
    struct salvage_options settings = {
        .path = options_text(options, OPTION_DB),
        .destination = options->operands.items[0],
        .memory = (size_t)options_integer(options, OPTION_MEMORY) / 3,
        .on_loss = print_loss,
        .proceed = show_progress,
        .context = out,
    };
    struct salvage_result result;
    struct error *err = salvage(&settings, &result);
    if (!err)
        sink_printf(out, "saved %s profiles with %s samples; lost %s\n",
                    format_integer((int64_t)result.profiles).text,
                    format_integer((int64_t)result.samples).text,
                    result.lost_profiles ? format_integer((int64_t)result.lost_profiles).text
                                         : "none");
    return err;
}

const struct command salvage_command = {
    .name = "salvage",
    .summary = "copy what is intact in a damaged store to a new one",
    .operands = "NEW",
    .least_operands = 1,
    .most_operands = 1,
    .description = "Copies each profile that is still exactly as it was sent into the store NEW, "
                   "which must not\n"
                   "exist yet, and says what was lost. It does not change the damaged store. "
                   "Afterwards, stop the\n"
                   "server, and give NEW the old one's name.\n",
    .examples = "profstore salvage saved.db\n",
    .stops_itself = true,
    .run = run,
};
