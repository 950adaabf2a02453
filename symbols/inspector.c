/* The parent's side. It trusts nothing that the child says, since a file may have corrupted it. */
#include "symbols/inspector_wire.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define CANCEL_CHECK_MS 50

const char *symbol_quality_name(enum symbol_quality quality)
{
    static const char *const names[] = {
        [QUALITY_NONE] = "none",
        [QUALITY_DYNAMIC_SYMBOLS] = "dynamic symbols",
        [QUALITY_MINI_DEBUG_INFO] = "MiniDebugInfo",
        [QUALITY_SYMBOL_TABLE] = "symbol table",
        [QUALITY_PARTIAL_DWARF] = "partial DWARF",
        [QUALITY_DWARF] = "DWARF",
    };
    return names[MIN(quality, QUALITY_DWARF)];
}

/* Only what loading the program needs: the server's environment may hold tokens. */
static bool is_inherited(struct text variable)
{
    return text_starts_with(variable, "LD_LIBRARY_PATH=") ||
           text_ends_with(text_cut(&variable, '='), "SAN_OPTIONS");
}

static struct error *start(struct inspector *inspector)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return error_from_errno("cannot start a process to read the file");

    char *arguments[] = {"profstore", "symbols", INSPECTOR_VERB, NULL}, *variables[8] = {0};
    size_t count = 0;
    for (char **variable = environ; *variable && count < ARRAY_SIZE(variables) - 1; variable++)
        if (is_inherited(text_of(*variable)))
            variables[count++] = *variable;

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int failure = posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    if (!failure)
        failure = posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    if (!failure)
        failure =
            posix_spawn(&inspector->child, "/proc/self/exe", &actions, NULL, arguments, variables);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (failure) {
        close(ends[0]);
        inspector->child = 0;
        return error_new(ERROR_UNAVAILABLE, "cannot start a process to read the file: %s",
                         strerror(failure));
    }
    inspector->socket = ends[0];
    return NULL;
}

/* Returns the child's wait status. */
static int end_child(struct inspector *inspector)
{
    int status = 0;
    kill(inspector->child, SIGKILL);
    while (waitpid(inspector->child, &status, 0) < 0 && errno == EINTR)
        ;
    close(inspector->socket);
    inspector->child = 0;
    return status;
}

void inspector_stop(struct inspector *inspector)
{
    if (inspector->child)
        end_child(inspector);
}

static struct error *explain_death(struct inspector *inspector)
{
    int status = end_child(inspector);
    if (WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL)
        return error_new(ERROR_INVALID, "the file is malformed: reading it ended with SIG%s",
                         sigabbrev_np(WTERMSIG(status)));
    /* libdw exits when it runs out of memory, and the kernel kills. */
    return error_new(ERROR_TOO_LARGE,
                     "the file is malformed, or needs more than the %llu MiB of --symbol-memory",
                     (unsigned long long)(inspector->limits.memory / MIB));
}

/* Sends (POLLOUT) or receives (POLLIN) all of `data`. On failure the child is gone. */
static struct error *transfer(struct inspector *inspector, short direction, void *data, size_t size,
                              int64_t deadline)
{
    for (char *next = data; size;) {
        if (inspector->cancelled && *inspector->cancelled) {
            end_child(inspector);
            return error_new(ERROR_CANCELLED, "the server is stopping");
        }
        if (clock_monotonic() > deadline) {
            end_child(inspector);
            return error_new(ERROR_TOO_LARGE,
                             "reading the file took more than the %g s of --symbol-timeout",
                             (double)inspector->limits.time / SECOND);
        }
        if (poll(&(struct pollfd){inspector->socket, direction, 0}, 1, CANCEL_CHECK_MS) <= 0)
            continue;
        ssize_t moved = direction == POLLIN
                            ? recv(inspector->socket, next, size, MSG_DONTWAIT)
                            : send(inspector->socket, next, size, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (moved > 0) {
            next += moved;
            size -= moved;
        } else if (!moved || (errno != EAGAIN && errno != EINTR)) {
            return explain_death(inspector);
        }
    }
    return NULL;
}

#define TERMINATE(array) ((array)[sizeof(array) - 1] = '\0')

static struct error *call(struct inspector *inspector, struct inspector_request *request,
                          const uint64_t *addresses, int64_t deadline,
                          struct inspector_reply *reply)
{
    struct error *err;
    request->limits = inspector->limits;
    if ((!inspector->child && (err = start(inspector))) ||
        (err = transfer(inspector, POLLOUT, request, sizeof(*request), deadline)) ||
        (err = transfer(inspector, POLLOUT, (void *)addresses,
                        request->addresses * sizeof(*addresses), deadline)) ||
        (err = transfer(inspector, POLLIN, reply, sizeof(*reply), deadline)))
        return err;
    TERMINATE(reply->failure);
    if (!*reply->failure)
        return NULL;
    /* Any other code could have the caller try this file again without end. */
    bool is_verdict = reply->code == ERROR_INVALID || reply->code == ERROR_UNSUPPORTED ||
                      reply->code == ERROR_TOO_LARGE;
    return error_new(is_verdict ? reply->code : ERROR_FAILED, "%s", reply->failure);
}

static int64_t deadline_of(const struct inspector *inspector)
{
    return saturating_add(clock_monotonic(), inspector->limits.time);
}

struct error *inspector_summarize(struct inspector *inspector, const char *path, bool thorough,
                                  struct elf_summary *summary)
{
    struct inspector_request request = {.inspection =
                                            thorough ? INSPECT_THOROUGHLY : INSPECT_SUMMARY};
    snprintf(request.path, sizeof(request.path), "%s", path);
    struct inspector_reply reply = {0};
    struct error *err = call(inspector, &request, NULL, deadline_of(inspector), &reply);
    if (err)
        return err;
    *summary = reply.summary;
    TERMINATE(summary->ids.gnu);
    TERMINATE(summary->ids.go);
    TERMINATE(summary->ids.htlhash);
    TERMINATE(summary->supplement);
    summary->quality = MIN(summary->quality, QUALITY_DWARF);
    return NULL;
}

static bool names_are_sound(const struct address_names *names, size_t count,
                            const struct inspector_reply *reply)
{
    uint64_t frames = 0;
    for (const struct frame_run *run = names->runs; run < names->runs + count; run++) {
        if (run->count > BATCH_MAX_INLINED_LINES ||
            (uint64_t)run->first + run->count > reply->frames)
            return false;
        frames += run->count;
    }
    for (const struct named_frame *frame = names->frames; frame < names->frames + reply->frames;
         frame++)
        if (MAX(MAX(frame->name, frame->system_name), frame->file) >= reply->string_bytes)
            return false;
    return frames <= reply->frames && reply->string_bytes &&
           !names->strings[reply->string_bytes - 1];
}

struct error *inspector_name(struct inspector *inspector, const struct name_source *source,
                             const uint64_t *addresses, size_t count, struct arena *arena,
                             struct address_names *names)
{
    struct inspector_request request = {.inspection = INSPECT_NAMES, .addresses = count};
    snprintf(request.path, sizeof(request.path), "%s", source->path);
    snprintf(request.supplement, sizeof(request.supplement), "%s", source->supplement);
    snprintf(request.expected.gnu, GNU_ID_SIZE, "%s", source->gnu);
    snprintf(request.expected.htlhash, HTLHASH_SIZE, "%s", source->htlhash);
    int64_t deadline = deadline_of(inspector);
    struct inspector_reply reply = {0};
    struct error *err = call(inspector, &request, addresses, deadline, &reply);
    if (err)
        return err;

    size_t run_bytes = count * sizeof(*names->runs);
    size_t frame_bytes = reply.frames * sizeof(*names->frames);
    size_t size = run_bytes + frame_bytes + reply.string_bytes;
    if (size > inspector->limits.memory)
        return explain_death(inspector);
    char *body = arena_alloc(arena, size);
    if (!body) {
        end_child(inspector);
        return arena_error(arena);
    }
    if ((err = transfer(inspector, POLLIN, body, size, deadline)))
        return err;
    *names = (struct address_names){(void *)body, (void *)(body + run_bytes),
                                    body + run_bytes + frame_bytes};
    if (names_are_sound(names, count, &reply))
        return NULL;
    end_child(inspector);
    return error_new(ERROR_INVALID, "the file is malformed: the names read from it are damaged");
}
