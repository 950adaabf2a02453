#include "cli/output.h"

#include "base/file.h"
#include "cli/command.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *output_path(const struct options *options)
{
    const char *path = options_text(options, OPTION_OUTPUT);
    return path && strcmp(path, "-") != 0 ? path : NULL;
}

bool output_is_terminal(const struct options *options)
{
    return !output_path(options) && isatty(STDOUT_FILENO);
}

static struct error *write_failure(const struct output *output)
{
    return error_from_errno("cannot write %s", output->name);
}

static struct error *write_output(void *target, const void *data, size_t size)
{
    struct output *output = target;
    if (output->is_terminal)
        progress_clear();
    return fwrite_unlocked(data, 1, size, output->file) == size ? NULL : write_failure(output);
}

static bool belongs_to_store(const struct options *options, const struct stat *file)
{
    static const char *const suffixes[] = {"-tokens", "-server"};
    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
        struct stat own;
        const char *path =
            path_beside_file(options->arena, options_text(options, OPTION_DB), suffixes[i]);
        if (path && !stat(path, &own) && own.st_dev == file->st_dev && own.st_ino == file->st_ino)
            return true;
    }
    return file_is_of_store(file);
}

static struct error *open_file(struct output *output, const struct options *options,
                               const char *path)
{
    output->name = path;
    struct stat old;
    bool exists = !stat(path, &old);
    if (exists && belongs_to_store(options, &old))
        return error_new(ERROR_USAGE, "the output would replace %s, a file of the store", path);
    if (exists && !S_ISREG(old.st_mode)) {
        output->file = fopen(path, "we");
        return output->file ? NULL : write_failure(output);
    }

    char resolved[PATH_MAX]; /* a symbolic link stays one */
    output->path = arena_printf(options->arena, "%s", realpath(path, resolved) ? resolved : path);
    if (!output->path ||
        !(output->draft = arena_printf(options->arena, "%s.%d.part", output->path, getpid())))
        return arena_error(options->arena);
    if (!(output->file = fopen(output->draft, "wxe")))
        return write_failure(output);
    if (exists)
        fchmod(fileno(output->file), old.st_mode & ACCESSPERMS);
    return NULL;
}

struct error *output_open(struct output *output, const struct options *options)
{
    *output = (struct output){.sink = {.write = write_output, .target = output},
                              .file = stdout,
                              .name = "the output",
                              .is_terminal = output_is_terminal(options)};
    return output_path(options) ? open_file(output, options, output_path(options)) : NULL;
}

struct error *output_close(struct output *output, struct error *outcome)
{
    if (output->file == stdout ? fflush(stdout) : fclose(output->file))
        sink_fail(&output->sink, write_failure(output));
    struct error *err = sink_finish(&output->sink);
    if (outcome) {
        error_destroy(err);
        err = outcome;
    }
    if (output->draft && !err && rename(output->draft, output->path))
        err = write_failure(output);
    if (output->draft && err)
        unlink(output->draft);
    return err;
}
