#include "symbols/source/finder.h"

#include "base/buffer.h"
#include "base/file.h"
#include "symbols/debuginfod.h"
#include "symbols/source/definition.h"
#include "symbols/source/folder.h"
#include "symbols/source/git.h"

#include <ctype.h>
#include <stdlib.h>

struct search {
    const struct source_finder *finder;
    struct arena *arena;
    const struct source_request *request;
    struct text file; /* the request's, clean */
    struct source_text *result;
};

/* [PREFIX=]FOLDER. */
static const char *folder_of(const char *setting)
{
    const char *equals = strchr(setting, '=');
    return equals ? equals + 1 : setting;
}

struct error *source_finder_check(const struct options *options)
{
    vector_each (setting, options_all(options, OPTION_SOURCE)) {
        struct stat folder;
        if (stat(folder_of(*setting), &folder) || !S_ISDIR(folder.st_mode))
            return error_new(ERROR_USAGE, "--source: %s is not a folder", folder_of(*setting));
    }
    return NULL;
}

/* The JVM names a file without its folders, which are the package of its class. */
static struct text add_package(struct arena *arena, struct text function, struct text file)
{
    struct buffer path = {.arena = arena};
    for (size_t i = 0, start = 0;
         i < function.size && !isupper((unsigned char)function.data[start]); i++) {
        if (function.data[i] != '.' && function.data[i] != '/')
            continue;
        buffer_printf(&path, "%.*s/", (int)(i - start), function.data + start);
        start = MIN(i + 1, function.size - 1);
    }
    buffer_printf(&path, "%.*s", TEXT_ARGS(file));
    return path.failed ? (struct text){0}
                       : source_path_clean(arena, (struct text){path.data, path.size});
}

/* `match->wanted` stays empty if the file is not below the setting's prefix. */
static struct error *start_match(const struct search *search, const char *setting,
                                 struct path_match *match)
{
    struct arena *arena = search->arena;
    struct text file = search->file;
    *match = (struct path_match){.arena = arena, .is_exact = folder_of(setting) != setting};
    if (!match->is_exact) {
        bool has_folder = memchr(file.data, '/', file.size);
        match->wanted = has_folder ? file : add_package(arena, search->request->function, file);
        return match->wanted.data ? NULL : arena_error(arena);
    }
    struct text prefix = source_path_clean(arena, (struct text){setting, strcspn(setting, "=")});
    if (!prefix.data)
        return arena_error(arena);
    size_t skipped = prefix.size + (file.size > prefix.size && file.data[prefix.size] == '/');
    if (text_starts_with(file, prefix.data) && (skipped > prefix.size || !prefix.size))
        match->wanted = (struct text){file.data + skipped, file.size - skipped};
    return NULL;
}

static struct error *set_note(const struct search *search, const char *note)
{
    search->result->note = note;
    return note ? NULL : arena_error(search->arena);
}

static struct error *search_folder(const struct search *search, const char *setting,
                                   bool at_revision)
{
    struct path_match match;
    struct text contents;
    struct error *err = start_match(search, setting, &match);
    if (err || !match.wanted.size)
        return err;
    const struct source_request *request = search->request;
    err = at_revision ? source_git_read(folder_of(setting), request->revision, &match, &contents)
                      : source_folder_read(folder_of(setting), &match, &contents);
    if (err && err->code == ERROR_NOT_FOUND) {
        error_destroy(err);
        return NULL;
    }
    if (!err && match.rival.size)
        return set_note(search, arena_printf(search->arena,
                                             "both %s and %s could be %s; say which with --source "
                                             "PREFIX=FOLDER",
                                             match.best.data, match.rival.data, search->file.data));
    if (err || !contents.data)
        return err;
    /* A library's file may well have the name of one of the folder's. */
    if (!match.is_exact && !definition_may_be_in(contents, request->function, request->last_line))
        return set_note(search, arena_printf(search->arena,
                                             "%s does not have this function at these lines, so it "
                                             "is another file or version",
                                             match.best.data));
    *search->result = (struct source_text){.contents = contents, .path = match.best};
    return NULL;
}

static struct error *search_folders(const struct search *search, bool at_revision)
{
    struct error *err = NULL;
    vector_each (setting, options_all(search->finder->options, OPTION_SOURCE))
        if (!err && !search->result->contents.data)
            err = search_folder(search, *setting, at_revision);
    return err;
}

static struct error *download(const struct search *search, const char *server, const char *kind)
{
    SCOPED(free_pointer) char *data = NULL;
    size_t size = 0;
    struct download download = {
        server,          search->request->build_id.data, kind, open_memstream(&data, &size),
        SOURCE_MAX_SIZE, search->finder->cancelled};
    if (!download.file)
        return error_no_memory();
    struct error *err = debuginfod_download(&download);
    if (fclose(download.file) && !err)
        err = error_no_memory();
    if (!err) {
        *search->result =
            (struct source_text){.contents = text_copy(search->arena, (struct text){data, size})};
        return search->result->contents.data ? NULL : arena_error(search->arena);
    }
    if (err->code == ERROR_CANCELLED)
        return err;
    const char *note = arena_printf(search->arena, "%.*s did not give it: %s",
                                    TEXT_ARGS(debuginfod_name(server)), err->message);
    error_destroy(err);
    return set_note(search, note);
}

static struct error *ask_debuginfod(const struct search *search)
{
    struct text id = search->request->build_id;
    if (!id.size || strspn(id.data, "0123456789abcdef") != id.size ||
        !text_starts_with(search->file, "/"))
        return NULL;
    struct buffer kind = {.arena = search->arena};
    buffer_append_string(&kind, "source");
    buffer_append_url_path(&kind, search->file);
    struct error *err = buffer_text(&kind).data ? NULL : buffer_error(&kind);
    vector_each (typed, options_all(search->finder->options, OPTION_DEBUGINFOD)) {
        const char *server;
        if (!err && !search->result->contents.data &&
            !(err = debuginfod_parse_url(search->arena, text_of(*typed), &server)))
            err = download(search, server, kind.data);
    }
    return err;
}

static struct error *search_all(const struct source_finder *finder, struct arena *arena,
                                const struct source_request *request, struct source_text *result)
{
    struct search search = {finder, arena, request, source_path_clean(arena, request->file),
                            result};
    *result = (struct source_text){0};
    if (!search.file.data)
        return arena_error(arena);
    if (!source_path_is_source(search.file))
        return set_note(&search, arena_printf(arena,
                                              "%s is not named like a source file, so it is "
                                              "not read",
                                              search.file.data));

    /* Those that have the very version come first. */
    struct error *err;
    if ((request->revision.size && (err = search_folders(&search, true))) ||
        (err = ask_debuginfod(&search)) || result->contents.data ||
        (err = search_folders(&search, false)))
        return err;
    if (!result->contents.data)
        return result->note ? NULL
                            : set_note(&search, arena_printf(arena,
                                                             "found no %s; name its folder "
                                                             "with --source",
                                                             search.file.data));
    if (!request->revision.size)
        return set_note(&search, "the profiles' revision is unknown, so this is the file as it is "
                                 "now; send it as the attribute vcs.ref.head.revision");
    return set_note(&search, arena_printf(arena,
                                          "no --source is a git repository with this file at "
                                          "revision %.*s, so this is the file as it is now",
                                          TEXT_ARGS(text_truncate(request->revision, 80))));
}

static struct error *find(const struct source_finder *finder, struct arena *arena,
                          const struct source_request *request, struct source_text *result)
{
    struct error *err = search_all(finder, arena, request, result);
    if (!err)
        result->definition =
            definition_find(result->contents, request->function, request->first_line);
    return err;
}

struct source_finder source_finder_for(const struct options *options, const atomic_bool *cancelled)
{
    return (struct source_finder){find, options, cancelled,
                                  .uses_build_id = options_all(options, OPTION_DEBUGINFOD)->count};
}
