#include "cli/command.h"
#include "storage/read/reader.h"

struct findings {
    struct sink *out;
    size_t count;
};

static void print_fault(void *context, const char *fault)
{
    struct findings *findings = context;
    print_line(findings->out, fault);
    findings->count++;
}

static struct error *check(const struct options *options, struct sink *out)
{
    struct reader *reader;
    struct findings findings = {.out = out};
    const char *path = options_text(options, OPTION_DB);
    struct error *err = reader_open(path, &reader);
    if (err && err->code != ERROR_FAILED)
        return err;
    if (err) {
        print_fault(&findings, err->message);
        error_destroy(err);
    } else {
        progress_follow(reader, "checking");
        err = reader_check(reader, print_fault, &findings);
        reader_close(reader);
        if (err)
            return error_wrap(err, "cannot check %s", path);
    }
    if (findings.count)
        return error_new(ERROR_FAILED,
                         "%s is damaged; restore a backup, or save what is intact with `profstore "
                         "salvage NEW`",
                         path);
    sink_string(out, "ok\n");
    return NULL;
}

const struct command check_command = {
    .name = "check",
    .summary = "verify every page, row and reference of the store",
    .description = "Reads the whole store, and prints ok or each fault that it finds. It changes "
                   "nothing,\nand can run beside the server.\n",
    .examples = "profstore check\nprofstore check --db backup.db\n",
    .run = check,
};
