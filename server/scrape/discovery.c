#include "server/scrape/discovery.h"

#include "base/containers/map.h"
#include "base/file.h"
#include "net/address.h"
#include "server/scrape/file_sd.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdlib.h>

#define LARGEST_FILE (16 * MIB)
#define FILE_INTERVAL SECOND
#define LONGEST_NAME_INTERVAL (15 * SECOND)

/* A file, a name, or a URL that needs no look-up. While it fails, its last targets stay. */
struct source {
    const char *path;    /* of a file, or NULL */
    struct target typed; /* of any other */
    int64_t due;
    struct target_list found;
    struct hash found_hash, file_hash;
    struct error *failure;
};

struct discovery {
    struct arena arena;
    VECTOR(struct source) sources;
    int64_t name_interval;
    bool has_news;
};

/* Takes `found`. DNS gives addresses in any order, so the order is no news. */
static void adopt(struct discovery *discovery, struct source *source, struct target_list *found)
{
    struct hash sum = {0};
    vector_each (target, &found->targets)
        sum.low += target_hash(target).low;
    discovery->has_news |= !hash_equal(sum, source->found_hash);
    source->found_hash = sum;
    target_list_deinit(&source->found);
    source->found = *found;
    *found = (struct target_list){0};
}

static struct error *read_file(struct discovery *discovery, struct source *source)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    SCOPED(target_list_deinit) struct target_list found = {0};
    struct text contents;
    struct stat file;
    /* A pipe can be read only once. */
    bool is_pipe = !stat(source->path, &file) && !S_ISREG(file.st_mode);
    source->due = is_pipe ? INT64_MAX : clock_monotonic() + FILE_INTERVAL;
    struct error *err = file_read(&arena, source->path, LARGEST_FILE, &contents);
    if (err)
        return err;

    /* A file that is being rewritten is empty for a moment, so that counts the second time. */
    struct hash hash = hash_text(contents);
    bool is_same = hash_equal(hash, source->file_hash);
    source->file_hash = hash;
    if (contents.size ? is_same && !source->failure : !is_same)
        return NULL;
    if (!(err = file_sd_parse(contents, &found)))
        adopt(discovery, source, &found);
    return error_wrap(err, "%s", source->path);
}

/* A program with an address of each family is still one program. */
static struct error *add_addresses(const struct addrinfo *addresses, struct target target,
                                   struct target_list *found)
{
    struct error *err = NULL;
    int family = AF_INET6;
    for (const struct addrinfo *at = addresses; at; at = at->ai_next)
        family = at->ai_family == AF_INET ? AF_INET : family;
    for (const struct addrinfo *at = addresses; at && !err; at = at->ai_next) {
        char text[INET6_ADDRSTRLEN];
        union socket_address address;
        if (at->ai_family != family)
            continue;
        memcpy(&address, at->ai_addr, at->ai_addrlen);
        address_to_text(&address, text);
        target.program.address = text_copy(&found->arena, text_of(text)).data;
        err = target.program.address ? target_list_add(found, target) : arena_error(&found->arena);
    }
    return err;
}

static struct error *resolve(struct discovery *discovery, struct source *source)
{
    SCOPED(target_list_deinit) struct target_list found = {0};
    const char *host = source->typed.program.url.host;
    struct addrinfo *addresses, hints = {.ai_socktype = SOCK_STREAM};
    int status = getaddrinfo(host, NULL, &hints, &addresses);
    source->due = clock_monotonic() + discovery->name_interval;
    /* A service without pods has no name, and their addresses may soon be another's. */
    if (status == EAI_NONAME || status == EAI_NODATA)
        adopt(discovery, source, &found);
    if (status)
        return error_new(ERROR_UNAVAILABLE, "cannot resolve %s: %s", host, gai_strerror(status));
    struct error *err = add_addresses(addresses, source->typed, &found);
    freeaddrinfo(addresses);
    if (!err)
        adopt(discovery, source, &found);
    return err;
}

bool discovery_step(struct discovery *discovery)
{
    struct source *next = discovery->sources.items;
    vector_each (source, &discovery->sources)
        next = source->due < next->due ? source : next;
    if (next->due > clock_monotonic())
        return false;
    struct error *err = next->path ? read_file(discovery, next) : resolve(discovery, next);
    error_destroy(next->failure);
    next->failure = err;
    return true;
}

bool discovery_has_news(const struct discovery *discovery)
{
    return discovery->has_news;
}

const char *discovery_failure(const struct discovery *discovery)
{
    vector_each (source, &discovery->sources)
        if (source->failure)
            return source->failure->message;
    return NULL;
}

struct error *discovery_list(struct discovery *discovery, struct target_list *list)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct map seen = {0};
    vector_each (source, &discovery->sources) {
        vector_each (target, &source->found.targets) {
            const char *instance = pprof_program_instance(&arena, &target->program);
            uint32_t *slot =
                instance ? map_slot(&arena, &seen, hash_text(text_of(instance))) : NULL;
            if (!slot)
                return arena_error(&arena);
            if (*slot != MAP_ABSENT)
                continue;
            *slot = 0;
            struct target copy;
            struct error *err = target_copy(&list->arena, target, &copy)
                                    ? target_list_add(list, copy)
                                    : arena_error(&list->arena);
            if (err)
                return err;
        }
    }
    discovery->has_news = false;
    return NULL;
}

/* `localhost` has two addresses, and a program may listen on either. */
static bool needs_look_up(const char *host)
{
    struct in_addr address;
    return *host != '[' && inet_pton(AF_INET, host, &address) != 1 &&
           !host_is_loopback(text_of(host));
}

static struct error *add_url(struct discovery *discovery, const char *text)
{
    struct error *err;
    if (!vector_push(&discovery->arena, &discovery->sources, (struct source){0}))
        return arena_error(&discovery->arena);
    struct source *source = vector_last(&discovery->sources);
    if ((err = target_parse(&discovery->arena, text, &source->typed)) ||
        needs_look_up(source->typed.program.url.host))
        return err;
    source->due = INT64_MAX;
    discovery->has_news = true;
    return target_list_add(&source->found, source->typed);
}

static struct error *add_sources(struct discovery *discovery, const struct options *options)
{
    struct error *err;
    vector_each (text, options_all(options, OPTION_SCRAPE))
        if ((err = add_url(discovery, *text)))
            return error_wrap(err, "--scrape takes such as api=http://HOST:6060");
    vector_each (path, options_all(options, OPTION_SCRAPE_FILE)) {
        if (!vector_push(&discovery->arena, &discovery->sources, (struct source){.path = *path}))
            return arena_error(&discovery->arena);
        if ((err = read_file(discovery, vector_last(&discovery->sources))))
            return error_wrap(err, "--scrape-file");
    }
    return NULL;
}

struct error *discovery_create(const struct options *options, struct discovery **result)
{
    *result = NULL;
    if (!options_given(options, OPTION_SCRAPE) && !options_given(options, OPTION_SCRAPE_FILE))
        return NULL;
    struct discovery *discovery = calloc(1, sizeof(*discovery));
    if (!discovery)
        return error_no_memory();
    discovery->name_interval =
        MIN(options_integer(options, OPTION_SCRAPE_INTERVAL), LONGEST_NAME_INTERVAL);
    struct error *err = add_sources(discovery, options);
    if (err)
        discovery_destroy(discovery);
    else
        *result = discovery;
    return err;
}

void discovery_destroy(struct discovery *discovery)
{
    if (!discovery)
        return;
    vector_each (source, &discovery->sources) {
        target_list_deinit(&source->found);
        error_destroy(source->failure);
    }
    arena_deinit(&discovery->arena);
    free(discovery);
}
