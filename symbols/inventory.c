#include "symbols/inventory.h"

#include "base/log.h"
#include "base/units.h"
#include "symbols/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define DRAFT_PREFIX ".draft-"
#define FILES_PER_COMMIT 256

static int64_t stamp_of(const struct stat *status)
{
    int64_t facts[] = {status->st_size, status->st_ino, status->st_ctim.tv_sec,
                       status->st_ctim.tv_nsec};
    return hash_bytes(facts, sizeof(facts), 0).low;
}

/* Points into its arguments. */
static struct symbol_file row_of(const char *path, const struct stat *status,
                                 const struct elf_summary *summary)
{
    return (struct symbol_file){
        .path = text_of(path),
        .stamp = stamp_of(status),
        .size = status->st_size,
        .gnu = text_of(summary->ids.gnu),
        .go = text_of(summary->ids.go),
        .htlhash = text_of(summary->ids.htlhash),
        .supplement = text_of(summary->supplement),
        .quality = summary->quality,
        .layout = {(const char *)&summary->layout, sizeof(summary->layout)},
    };
}

static struct code_layout code_layout_of(const struct symbol_file *file)
{
    struct code_layout layout = {0};
    if (file->layout.size == sizeof(layout))
        memcpy(&layout, file->layout.data, sizeof(layout));
    return layout;
}

static bool is_supplement(const struct symbol_file *file)
{
    return !code_layout_of(file).count;
}

struct changes {
    symbol_file_vector added;
    VECTOR(struct text) removed;
};

static struct error *apply_changes(struct database *db, void *context)
{
    struct error *err;
    const struct changes *changes = context;
    vector_each (file, &changes->added)
        if ((err = symbol_files_put(db, file)))
            return err;
    vector_each (path, &changes->removed)
        if ((err = symbol_files_remove(db, *path)))
            return err;
    return NULL;
}

struct survey {
    struct symbolizer *symbolizer;
    struct arena *arena;
    symbol_file_vector known; /* `direct` marks those that were seen */
    struct map by_path;
    struct changes changes;
    bool changed;
};

static struct error *commit(struct survey *survey)
{
    if (!survey->changes.added.count && !survey->changes.removed.count)
        return NULL;
    struct error *err = symbolizer_change(survey->symbolizer, apply_changes, &survey->changes);
    survey->changes.added.count = survey->changes.removed.count = 0;
    survey->changed = true;
    return err;
}

static void skip(void *context, struct error *err)
{
    (void)context;
    static struct log_limit limit;
    if (err->code != ERROR_NOT_FOUND)
        log_limited(&limit, LOG_LEVEL_WARNING, "symbols: %s", err->message);
    error_destroy(err);
}

/* A file that is of no use is recorded too, so that it is not read again until it changes. */
static struct error *record(struct survey *survey, const char *path, const struct stat *status)
{
    struct symbolizer *symbolizer = survey->symbolizer;
    struct elf_summary *summary = arena_array(survey->arena, 1, sizeof(*summary));
    if (!summary || !(path = text_copy(survey->arena, text_of(path)).data))
        return arena_error(survey->arena);
    struct error *err = inspector_summarize(&symbolizer->inspector, path, false, summary);
    if (err && (err->code == ERROR_CANCELLED || err->code == ERROR_UNAVAILABLE))
        return err;
    if (err && err->code == ERROR_FAILED) { /* it could not be opened, so the next scan tries */
        skip(NULL, error_wrap(err, "%s", path));
        return NULL;
    }
    if (err && err->code != ERROR_UNSUPPORTED) {
        symbolizer->stats.bad_files++;
        skip(NULL, error_wrap(err, "%s", path));
    } else {
        error_destroy(err);
    }
    if (!vector_push(survey->arena, &survey->changes.added, row_of(path, status, summary)))
        return arena_error(survey->arena);
    return survey->changes.added.count < FILES_PER_COMMIT ? NULL : commit(survey);
}

static struct error *visit(void *context, const char *path, const struct stat *status)
{
    struct survey *survey = context;
    if (*survey->symbolizer->host.stopping)
        return error_new(ERROR_CANCELLED, "the server is stopping");
    uint32_t index = map_get(&survey->by_path, hash_text(text_of(path)));
    if (index != MAP_ABSENT) {
        survey->known.items[index].direct = true;
        if (survey->known.items[index].stamp == stamp_of(status))
            return NULL;
    } else if (text_starts_with(text_basename(text_of(path)), DRAFT_PREFIX) || !may_be_elf(path)) {
        return NULL;
    }
    return record(survey, path, status);
}

struct error *inventory_scan(struct symbolizer *symbolizer, bool everywhere, bool *changed)
{
    struct error *err;
    SCOPED(arena_deinit) struct arena arena = {.budget = symbolizer->host.budget};
    struct survey survey = {.symbolizer = symbolizer, .arena = &arena};
    if ((err = symbol_files_all(reader_database(symbolizer->reader), &arena, &survey.known)))
        return err;
    vector_each (file, &survey.known)
        if (!map_put(&arena, &survey.by_path, hash_text(file->path), file - survey.known.items))
            return arena_error(&arena);

    struct folder_visitor visitor = {visit, skip, &survey};
    if ((err = folder_walk(symbolizer->kept_folder, &visitor)))
        return err;
    vector_each (folder, &symbolizer->folders)
        if (everywhere && (err = folder_walk(*folder, &visitor)))
            return err;

    vector_each (file, &survey.known) {
        bool gone = !file->direct && (everywhere || access(file->path.data, F_OK));
        if (gone && !vector_push(&arena, &survey.changes.removed, file->path))
            return arena_error(&arena);
    }
    err = commit(&survey);
    *changed = survey.changed;
    return err;
}

struct error *draft_open(struct draft *draft, const struct symbolizer *symbolizer)
{
    const char *folder = symbolizer->kept_folder;
    if (mkdir(folder, 0700) && errno != EEXIST)
        return error_from_errno("cannot create %s", folder);
    char *path;
    if (asprintf(&path, "%s/" DRAFT_PREFIX "XXXXXX", folder) < 0)
        return error_no_memory();
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0) {
        struct error *err = error_from_errno("cannot create a file in %s", folder);
        free(path);
        return err;
    }
    *draft = (struct draft){path, fdopen(descriptor, "w")};
    if (draft->file)
        return NULL;
    close(descriptor);
    return error_no_memory();
}

void draft_close(struct draft *draft)
{
    if (draft->file)
        fclose(draft->file);
    if (draft->path)
        unlink(draft->path);
    free(draft->path);
    *draft = (struct draft){0};
}

void drafts_remove(const struct symbolizer *symbolizer)
{
    DIR *folder = opendir(symbolizer->kept_folder);
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));)
        if (text_starts_with(text_of(entry->d_name), DRAFT_PREFIX))
            unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}

struct error *draft_too_large(const struct symbolizer *symbolizer)
{
    int64_t limit = options_integer(symbolizer->host.options, OPTION_SYMBOL_MAX_SIZE);
    return error_new(ERROR_TOO_LARGE, "the file is larger than the %s of --symbol-max-size",
                     format_size(limit).text);
}

struct error *inventory_examine(struct symbolizer *symbolizer, struct draft *draft,
                                struct elf_summary *summary)
{
    if (fflush(draft->file) || fsync(fileno(draft->file)))
        return error_from_errno("cannot write to %s", symbolizer->kept_folder);
    return inspector_summarize(&symbolizer->inspector, draft->path, false, summary);
}

static struct error *is_known(struct symbolizer *symbolizer, const struct build_ids *ids,
                              const char *path, struct arena *arena, bool *known)
{
    symbol_file_vector files = {0};
    struct error *err = symbol_files_matching(reader_database(symbolizer->reader), TEXT(""),
                                              TEXT(""), text_of(ids->htlhash), arena, &files);
    struct stat status;
    *known = false;
    vector_each (file, &files)
        if (text_is(file->path, path) && !file->problem.size && !stat(path, &status))
            *known = file->stamp == stamp_of(&status);
    return err;
}

struct error *inventory_keep(struct symbolizer *symbolizer, struct draft *draft,
                             const struct elf_summary *summary, struct arena *arena,
                             const char **path, bool *known)
{
    /* The child is not trusted, so an id is checked or hashed before it names a file. */
    const struct build_ids *ids = &summary->ids;
    struct build_ids checked = build_ids_parse(text_of(ids->gnu));
    *path = arena_printf(arena, "%s/%s%s%016llx", symbolizer->kept_folder, checked.gnu,
                         *checked.gnu ? "-" : "",
                         (unsigned long long)hash_text(text_of(ids->htlhash)).low);
    if (!*path)
        return arena_error(arena);
    struct error *err = is_known(symbolizer, ids, *path, arena, known);
    if (err || *known)
        return err;

    SCOPED(close_descriptor)
    int folder = open(symbolizer->kept_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (folder < 0 || rename(draft->path, *path) || fsync(folder) || stat(*path, &status))
        return error_from_errno("cannot write to %s", symbolizer->kept_folder);
    struct symbol_file file = row_of(*path, &status, summary);
    return symbolizer_change(symbolizer, apply_changes, &(struct changes){.added = {&file, 1, 1}});
}

struct error *inventory_discard(struct symbolizer *symbolizer, const char *path)
{
    struct text name = text_of(path);
    unlink(path);
    return symbolizer_change(symbolizer, apply_changes,
                             &(struct changes){.removed = {&name, 1, 1}});
}

static struct error *choose_supplement(struct database *db, struct arena *arena,
                                       struct choice *choice)
{
    symbol_file_vector files = {0};
    struct error *err =
        symbol_files_matching(db, choice->best->supplement, TEXT(""), TEXT(""), arena, &files);
    vector_each (file, &files) {
        if (!is_supplement(file))
            continue;
        choice->supplement = file->path.data;
        choice->fresh_names |= file->fresh;
        return err;
    }
    choice->quality = QUALITY_PARTIAL_DWARF;
    choice->wanted = choice->best->supplement;
    return err;
}

struct error *inventory_choose(struct database *db, const struct build_ids *ids,
                               struct arena *arena, struct choice *choice)
{
    symbol_file_vector files = {0};
    struct error *err = symbol_files_matching(db, text_of(ids->gnu), text_of(ids->go),
                                              text_of(ids->htlhash), arena, &files);
    *choice = (struct choice){.supplement = "", .wanted = text_copy(arena, text_of(ids->gnu))};
    if (err || !choice->wanted.data)
        return err ? err : arena_error(arena);

    bool exact = false, newly_linked = true;
    vector_each (file, &files) {
        if (is_supplement(file))
            continue;
        newly_linked &= !file->direct || file->fresh;
        if (!choice->wanted.size)
            choice->wanted = file->gnu;
        if (!choice->best && file->problem.size && !choice->problem.size)
            choice->problem = file->problem;
        else if (!choice->best && !file->problem.size && file->quality)
            choice->best = file;

        /* A stripped binary knows the file offsets that its debug file has lost. */
        struct code_layout layout = code_layout_of(file);
        if (!exact && (file == choice->best || code_layout_is_exact(&layout))) {
            exact = code_layout_is_exact(&layout);
            choice->layout = layout;
            choice->fresh_layout = file->fresh;
        }
    }
    if (!choice->best)
        return NULL;
    choice->quality = choice->best->quality;
    choice->fresh_names = choice->best->fresh || newly_linked;
    if (choice->quality != QUALITY_DWARF)
        return NULL;
    choice->wanted = TEXT("");
    return choice->best->supplement.size ? choose_supplement(db, arena, choice) : NULL;
}
