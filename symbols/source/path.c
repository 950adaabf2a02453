#include "symbols/source/path.h"

struct text source_path_clean(struct arena *arena, struct text path)
{
    char *clean = arena_alloc(arena, path.size + 2);
    if (!clean)
        return (struct text){0};
    bool is_absolute = text_starts_with(path, "/");
    size_t size = 0;
    for (size_t start = 0, end; start < path.size; start = end + 1) {
        for (end = start; end < path.size && path.data[end] != '/' && path.data[end] != '\\';)
            end++;
        struct text part = {path.data + start, end - start};
        if (text_is(part, "..")) {
            while (size && clean[--size] != '/')
                continue;
        } else if (part.size && !text_is(part, ".")) {
            if (size || is_absolute)
                clean[size++] = '/';
            memcpy(clean + size, part.data, part.size);
            size += part.size;
        }
    }
    clean[size] = 0;
    return (struct text){clean, size};
}

bool source_path_is_source(struct text path)
{
    struct text endings = TEXT(
        "asm c c++ cc cjs clj cljc cpp cr cs cts cu cuh cxx d dart el erl ex exs f f90 fs go "
        "groovy "
        "h h++ hh hpp hrl hs hxx inc inl ipp java jl js jsx kt kts lua m mjs ml mm mts nim php pl "
        "pm pxd py pyx r rb rs s scala swift tcc tpp ts tsx vb vue zig");
    struct text name = text_basename(path);
    const char *dot = name.size ? memrchr(name.data, '.', name.size) : NULL;
    if (!dot || text_starts_with(name, "."))
        return false;
    struct text ending = {dot + 1, (size_t)(name.data + name.size - dot - 1)};
    while (endings.size)
        if (text_equal_caseless(ending, text_cut(&endings, ' ')))
            return true;
    return false;
}

static struct text take_last_part(struct text *path)
{
    struct text part = text_basename(*path);
    path->size -= MIN(path->size, part.size + 1);
    return part;
}

bool path_match_offer(struct path_match *match, struct text path)
{
    if (match->is_exact && !text_equal(path, match->wanted))
        return true;
    struct text own = path, wanted = match->wanted;
    size_t parts = 0;
    while (own.size && text_equal(text_basename(own), take_last_part(&wanted))) {
        take_last_part(&own);
        parts++;
    }
    /* A path that fits from its first part on beats one that only ends the same. */
    size_t fit = 2 * parts + !own.size;
    if (!parts || fit < match->fit)
        return true;
    struct text copy = text_copy(match->arena, path);
    if (fit == match->fit) {
        match->rival = copy;
    } else {
        match->fit = fit;
        match->best = copy;
        match->rival = (struct text){0};
    }
    return copy.data;
}
