#include "base/output/table.h"
#include "cli/command.h"
#include "storage/read/reader.h"

struct findings {
    struct sink *out;
    size_t count;
};

static void print_fault(void *context, const char *fault)
{
    struct findings *findings = context;
    SCOPED(arena_deinit) struct arena arena = {0};
    struct buffer line = {.arena = &arena};
    buffer_append_printable(&line, text_of(fault));
    sink_fail(findings->out, buffer_error(&line));
    sink_printf(findings->out, "%.*s\n", TEXT_ARGS(line));
    findings->count++;
}

static struct error *check(const struct options *options, struct sink *out)
{
    struct error *err;
    struct reader *reader;
    struct findings findings = {.out = out};
    const char *path = options_text(options, OPTION_DB);
    if ((err = reader_open(path, &reader)))
        return err;
    progress_follow(reader, "checking");
    err = reader_check(reader, print_fault, &findings);
    reader_close(reader);
    if (err)
        return error_wrap(err, "cannot check %s", path);
    if (findings.count)
        return error_new(
            ERROR_FAILED,
            "%s is damaged; restore a backup, or export what can be read and import it "
            "into a new store",
            path);
    sink_string(out, "ok\n");
    return NULL;
}

const struct command check_command = {
    .name = "check",
    .summary = "verify the store's file and every reference in it",
    .description = "Reads the whole store, and prints ok or each fault that it finds. It changes "
                   "nothing,\nand can run beside the server.\n",
    .examples = "profstore check\nprofstore check --db backup.db\n",
    .run = check,
};
