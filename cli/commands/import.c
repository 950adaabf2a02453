#include "cli/command.h"

#include "base/file.h"
#include "base/units.h"
#include "cli/download.h"
#include "cli/submit.h"
#include "model/time/clock.h"
#include "proto/import/importer.h"
#include "proto/import/options.h"

struct import {
    const struct options *options;
    struct origin origin;
    struct budget budget;
    struct submitter submitter; /* opened once there is something to store */
    bool store_failed;          /* so there is no use in trying the next file */
};

struct tally {
    size_t stored, duplicates, rejected;
    bool has_warned, has_doubted;
};

static struct error *open_store(struct import *import)
{
    if (import->submitter.client || import->submitter.store)
        return NULL;
    struct error *err = submitter_open(&import->submitter, import->options);
    import->store_failed = err;
    return err;
}

static struct error *submit(struct import *import, struct batch *batch, const char *name,
                            struct tally *tally)
{
    struct submit_outcome outcome;
    struct error *err = open_store(import);
    if (err)
        return err;
    if ((err = submitter_send(&import->submitter, batch, &outcome))) {
        import->store_failed = err->code != ERROR_INVALID && err->code != ERROR_TOO_LARGE;
        return err;
    }
    /* A file's requests tend to share their faults, so only the first of each kind is shown. */
    if (outcome.message && (outcome.rejected ? !tally->rejected : !tally->has_warned))
        note("%s: %s: %s", name, outcome.rejected ? "rejected" : "warning", outcome.message);
    tally->has_warned |= outcome.message && !outcome.rejected;
    tally->stored += outcome.stored;
    tally->duplicates += outcome.duplicates;
    tally->rejected += outcome.rejected;

    const char *doubt = NULL;
    if (!tally->has_doubted && !(err = clock_doubt_batch(batch, clock_unix(), &doubt)) && doubt)
        note("%s: warning: %s", name, doubt);
    tally->has_doubted |= doubt != NULL;
    return err;
}

static struct error *read_batches(struct import *import, FILE *file, const char *name,
                                  const struct origin *origin, struct tally *tally)
{
    size_t limit = (size_t)options_integer(import->options, OPTION_MAX_REQUEST_SIZE);
    struct importer *importer;
    struct error *err = importer_create(file, origin, limit, &import->budget, &importer);
    for (bool found = true; found && !err;) {
        SCOPED(arena_deinit) struct arena arena = {.budget = &import->budget};
        struct batch batch;
        if (interrupted)
            err = error_new(ERROR_CANCELLED, "interrupted");
        else if (!(err = importer_next(importer, &arena, &batch, &found)) && found)
            err = submit(import, &batch, name, tally);
        progress("%s: %s profiles", name,
                 format_integer((int64_t)(tally->stored + tally->duplicates)).text);
    }
    importer_destroy(importer);
    return err ? err : open_store(import);
}

static void report(const char *name, const struct tally *tally)
{
    if (!tally->stored && !tally->duplicates && !tally->rejected) {
        note("%s: it is empty: there are no profiles in it", name);
        return;
    }
    char duplicates[80] = "", rejected[80] = "";
    if (tally->duplicates)
        snprintf(duplicates, sizeof(duplicates), ", %s already there",
                 format_integer((int64_t)tally->duplicates).text);
    if (tally->rejected)
        snprintf(rejected, sizeof(rejected), ", %s rejected",
                 format_integer((int64_t)tally->rejected).text);
    note("%s: %s profile%s stored%s%s", name, format_integer((int64_t)tally->stored).text,
         tally->stored == 1 ? "" : "s", duplicates, rejected);
}

static struct error *import_stream(struct import *import, FILE *file, const char *name,
                                   const struct origin *origin)
{
    struct tally tally = {0};
    struct error *err = read_batches(import, file, name, origin, &tally);
    if (!err || tally.stored || tally.duplicates)
        report(name, &tally);
    if (!err && tally.rejected)
        err = error_new(ERROR_INVALID, "not every profile was stored");
    return import->store_failed ? err : error_wrap(err, "%s", name);
}

static struct error *import_file(struct import *import, const char *path)
{
    if (!strcmp(path, "-"))
        return import_stream(import, stdin, "standard input", &import->origin);
    FILE *file;
    struct error *err = file_open_stream(path, &file);
    if (err)
        return err;
    err = import_stream(import, file, path, &import->origin);
    fclose(file);
    return err;
}

static struct error *import_url(struct import *import, const char *url)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = &import->budget};
    struct origin origin = import->origin;
    struct download download;
    struct error *err = download_profile(import->options, url, origin.resource, &arena, &download);
    if (err)
        return err;
    FILE *file = fmemopen((void *)download.bytes.data, download.bytes.size, "r");
    if (!file)
        return error_no_memory();
    origin.resource = download.resource;
    err = import_stream(import, file, download.name, &origin);
    fclose(file);
    return err;
}

static struct error *run(const struct options *options, struct sink *out)
{
    (void)out;
    struct import import = {.options = options,
                            .budget.limit = (size_t)options_integer(options, OPTION_MEMORY)};
    struct error *err = origin_from_options(options, &import.origin);
    size_t failures = 0, files = options->operands.count;
    for (size_t i = 0; i < files && !err; i++) {
        const char *operand = options->operands.items[i];
        err = (is_url(operand) ? import_url : import_file)(&import, operand);
        if (err && files > 1 && !import.store_failed && !interrupted) {
            note("%s", err->message);
            error_destroy(err);
            err = NULL;
            failures++;
        }
    }
    submitter_close(&import.submitter);
    if (!err && failures)
        return error_new(ERROR_FAILED, "%zu of %zu files were not imported whole", failures, files);
    return err;
}

const struct command import_command = {
    .name = "import",
    .summary = "store the profiles in files: OTLP, pprof, JFR, perf script and more",
    .operands = "FILE|URL...",
    .description =
        "Reads OTLP (protobuf or JSON, also as the Collector's file exporter writes it),\n"
        "pprof, JFR, the output of perf script, .cpuprofile, .heapprofile, speedscope and\n"
        "folded stacks, compressed or not. The content tells the format; - is standard input.\n"
        "The options fill in what a file lacks, and replace nothing. A profile that is already\n"
        "stored is not stored again, unless it has no time. If a server holds the store, the\n"
        "profiles go through it. A URL is fetched; a Go program's root gives 30 s of its CPU.\n",
    .examples =
        "profstore import --service api --attr service.version=1.4 cpu.pprof\n"
        "perf script -F +pid | profstore import -\n"
        "profstore import --service build --time -5m --period 99Hz perf.folded\n"
        "profstore import --service api 'http://localhost:6060/debug/pprof/profile?seconds=10'\n"
        "profstore import --server https://profiles.example.com:4318 profiles.jsonl.gz\n",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .options = {GROUP_CLIENT | GROUP_ORIGIN,
                {OPTION_MAX_REQUEST_SIZE, OPTION_MEMORY, OPTION_SCRAPE_CA, OPTION_SCRAPE_CERT,
                 OPTION_SCRAPE_KEY}},
    .stops_itself = true,
    .run = run,
};
