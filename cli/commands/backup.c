#include "cli/command.h"
#include "storage/read/reader.h"

static struct error *backup(const struct options *options, struct sink *out)
{
    (void)out;
    struct error *err;
    struct reader *reader;
    const char *destination = options_text(options, OPTION_BACKUP_OUTPUT);
    if (!destination == !options->operands.count)
        return error_new(ERROR_USAGE, "backup needs one FILE to write");
    if (!destination)
        destination = options->operands.items[0];
    if (!strcmp(destination, "-"))
        return error_new(ERROR_USAGE, "a backup is a file; to fill a pipe, use profstore export");
    if ((err = reader_open_as_is(options_text(options, OPTION_DB), &reader)))
        return err;
    progress_follow(reader, "copying");
    err = reader_backup(reader, destination);
    reader_close(reader);
    return err;
}

const struct command backup_command = {
    .name = "backup",
    .summary = "copy the store to a new file, also while the server runs",
    .operands = "FILE",
    .most_operands = 1,
    .description =
        "Writes a consistent copy of the store to FILE, which must not exist yet. The copy holds "
        "all\n"
        "that was acknowledged when it began, and is a store itself: to restore it, serve it.\n",
    .examples = "profstore backup /backups/profstore-$(date +%F).db\n",
    .options = {.ids = {OPTION_BACKUP_OUTPUT}},
    .stops_itself = true,
    .run = backup,
};
