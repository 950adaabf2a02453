#include "query/reports/repository.h"

#include "base/buffer.h"

#include <ctype.h>
#include <inttypes.h>

/* OpenTelemetry's keys, new and old, then Pyroscope's and Datadog's. */
#define SPELLINGS 4
static const char *const keys[2 * SPELLINGS] = {
    "vcs.ref.head.revision", "vcs.repository.ref.revision", "service_git_ref",
    "git.commit.sha",        "vcs.repository.url.full",     "vcs.repository.url",
    "service_repository",    "git.repository_url",
};

/* The index of the first of the spellings that has a value, or else of the last. */
static size_t first_given(const struct text *values)
{
    size_t index = 0;
    while (index < SPELLINGS - 1 && !values[index].size)
        index++;
    return index;
}

static struct text exact_pattern(struct arena *arena, struct text name)
{
    struct buffer pattern = {.arena = arena};
    buffer_append_string(&pattern, "^");
    for (size_t i = 0; i < name.size; i++)
        buffer_printf(&pattern, ispunct((unsigned char)name.data[i]) ? "\\%c" : "%c", name.data[i]);
    buffer_append_string(&pattern, "$");
    return buffer_text(&pattern);
}

/* Of the stacks that have the function, or of all if it is empty. */
static struct error *sum_by_revision(const struct query *query, struct text function,
                                     struct query_options options, struct top *top)
{
    struct arena *arena = query->arena;
    options.granularity = GRANULARITY_FUNCTION;
    options.by = (text_vector){0};
    text_vector search = {0};
    struct text pattern = exact_pattern(arena, function);
    bool ok = pattern.data && (!function.size || vector_push(arena, &search, pattern));
    vector_each (other, &options.selection.search)
        ok = ok && vector_push(arena, &search, *other);
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        ok = ok && vector_push(arena, &options.by, text_of(keys[i]));
    options.selection.search = search;
    return ok ? query_top(query, &options, top) : arena_error(arena);
}

static struct error *narrow(struct arena *arena, struct matchers *matchers,
                            const struct text *values)
{
    struct matchers narrowed = {0};
    bool ok = true;
    vector_each (matcher, matchers)
        ok = ok && vector_push(arena, &narrowed, *matcher);
    for (size_t i = 0; i <= first_given(values); i++)
        ok = ok && vector_push(arena, &narrowed,
                               (struct matcher){text_of(keys[i]), values[i], MATCHER_EQUAL});
    *matchers = narrowed;
    if (ok && narrowed.count > MATCHERS_MAX)
        return error_new(ERROR_USAGE, "the selection has too many matchers to add the revision");
    return ok ? NULL : arena_error(arena);
}

struct error *repository_choose(const struct query *query, struct text function,
                                struct query_options *options, struct repository *repository)
{
    struct top top;
    /* That reads no stacks, and mostly finds that there is nothing to choose. */
    struct error *err = sum_by_revision(query, (struct text){0}, *options, &top);
    if (!err && top.rows.count > 1)
        err = sum_by_revision(query, function, *options, &top);
    *repository = (struct repository){0};
    if (err || !top.rows.count)
        return err;
    const struct text *chosen = top.rows.items[0].values, *urls = chosen + SPELLINGS;
    repository->revision = chosen[first_given(chosen)];
    repository->url = urls[first_given(urls)];
    vector_each (row, &top.rows)
        repository->has_others |=
            !text_equal(row->values[first_given(row->values)], repository->revision);
    return repository->has_others ? narrow(query->arena, &options->selection.matchers, chosen)
                                  : NULL;
}

/* HOST/PATH, from any way to clone it, without its credentials. */
static void append_location(struct buffer *location, struct text url)
{
    bool is_web = text_starts_with(url, "http");
    const char *scheme_end = memmem(url.data, url.size, "://", 3);
    if (scheme_end)
        url = (struct text){scheme_end + 3, (size_t)(url.data + url.size - scheme_end - 3)};
    struct text path = url, host = text_cut(&path, '/');
    const char *user_end = memrchr(host.data, '@', host.size);
    if (user_end)
        host = (struct text){user_end + 1, (size_t)(host.data + host.size - user_end - 1)};
    struct text after_colon = host;
    buffer_append_url_path(location, text_cut(&after_colon, ':'));
    /* What follows a colon is a port, or in git@HOST:OWNER/NAME the owner. */
    if (after_colon.size && (!scheme_end || is_web)) {
        buffer_append_string(location, scheme_end ? ":" : "/");
        buffer_append_url_path(location, after_colon);
    }
    path.size -= text_ends_with(path, "/");
    path.size -= text_ends_with(path, ".git") ? 4 : 0;
    buffer_append_string(location, "/");
    buffer_append_url_path(location, path);
}

/* Go names files by their module, which is often the repository. */
static struct text path_in_repository(struct text file, struct text location)
{
    const char *found = memmem(file.data, file.size, location.data, location.size);
    if (!found)
        return text_starts_with(file, "/") ? (struct text){0} : file;
    struct text rest = {found + location.size,
                        (size_t)(file.data + file.size - found) - location.size};
    text_cut(&rest, '/');
    return rest;
}

bool repository_link(struct arena *arena, const struct repository *repository, struct text file,
                     struct text path, int64_t line, struct text *url)
{
    *url = (struct text){0};
    if (!repository->url.size || !repository->revision.size)
        return true;
    struct buffer site = {.arena = arena}, link = {.arena = arena};
    append_location(&site, repository->url);
    struct text location = buffer_text(&site);
    if (!location.data)
        return false;
    if (!path.size && !(path = path_in_repository(file, location)).size)
        return true;

    bool is_bitbucket = text_starts_with(location, "bitbucket.org/");
    buffer_printf(&link, "https://%s/%s/", location.data, is_bitbucket ? "src" : "blob");
    buffer_append_url_path(&link, repository->revision);
    buffer_append_string(&link, "/");
    buffer_append_url_path(&link, path);
    buffer_printf(&link, "#%s%" PRId64, is_bitbucket ? "lines-" : "L", line);
    return (*url = buffer_text(&link)).data;
}
