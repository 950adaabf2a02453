/* The inspector's child: the only process that runs the code in this folder. */
#include "symbols/elf/debug_info.h"
#include "symbols/inspector_wire.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static void set_limit(int resource, rlim_t value)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit))
        _exit(1);
    limit.rlim_cur = MIN(value, limit.rlim_max);
    if (setrlimit(resource, &limit))
        _exit(1);
}

static void limit_request(const struct inspector_limits *limits)
{
    /* The parent keeps the time. This is for when the parent has been killed. */
    alarm(MIN(limits->time, DAY) / SECOND + 5);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) /* which reserve terabytes */
    set_limit(RLIMIT_DATA, limits->memory);
#endif
}

static struct error *name_addresses(struct elf_file *file, struct elf_file *supplement,
                                    struct findings *findings)
{
    struct error *err;
    struct symbol_table symbols = {0};
    if ((err = symbol_table_read(file, &symbols)) ||
        (err = debug_info_name(file, supplement, &symbols, findings)))
        return err;
    for (size_t i = 0; i < findings->count; i++) {
        const char *symbol = symbol_table_find(&symbols, findings->addresses[i]);
        if (symbol && !findings->runs[i].count)
            findings_add_frame(findings, i, findings_function(findings, symbol));
    }
    return NULL;
}

static struct error *inspect(const struct inspector_request *request, struct findings *findings,
                             struct elf_summary *summary)
{
    struct error *err;
    SCOPED(elf_file_close) struct elf_file file = {0};
    SCOPED(elf_file_close) struct elf_file supplement = {0};
    set_limit(RLIMIT_NOFILE, 16);
    if ((err = elf_file_open(&file, findings->arena, request->path)))
        return err;
    if (*request->supplement &&
        (err = elf_file_open(&supplement, findings->arena, request->supplement)))
        return error_wrap(err, "its supplement");
    /* libdw would open paths that the file names: those of a supplement, and of split DWARF. */
    set_limit(RLIMIT_NOFILE, 0);

    if ((err = elf_file_summarize(&file, summary)) || request->inspection == INSPECT_SUMMARY)
        return err;
    struct elf_summary shared;
    if (supplement.elf && (err = elf_file_summarize(&supplement, &shared)))
        return error_wrap(err, "its supplement");
    if (request->inspection == INSPECT_NAMES &&
        (strcmp(summary->ids.gnu, request->expected.gnu) != 0 ||
         strcmp(summary->ids.htlhash, request->expected.htlhash) != 0 ||
         (supplement.elf && strcmp(shared.ids.gnu, summary->supplement) != 0)))
        return error_new(ERROR_FAILED, "the file has been replaced by another");
    return name_addresses(&file, supplement.elf ? &supplement : NULL, findings);
}

static bool answer(const struct inspector_request *request, FILE *in, FILE *out)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    size_t count = request->addresses;
    uint64_t *addresses = arena_array(&arena, count, sizeof(*addresses));
    struct findings findings;
    if (!addresses || fread(addresses, sizeof(*addresses), count, in) != count ||
        !findings_init(&findings, &arena, addresses, count))
        return false;

    struct inspector_reply reply = {0};
    struct error *err = inspect(request, &findings, &reply.summary);
    /* To libelf and libdw, a failed allocation is one more way to be malformed. */
    if (arena.failure || findings.strings.size > UINT32_MAX ||
        (err && text_ends_with(text_of(err->message), "out of memory"))) {
        error_destroy(err);
        err = error_new(ERROR_TOO_LARGE, "the file needs more memory than --symbol-memory allows");
    }
    if (err) {
        reply.code = err->code;
        snprintf(reply.failure, sizeof(reply.failure), "%s", err->message);
        error_destroy(err);
    }
    reply.frames = findings.frames.count;
    reply.string_bytes = findings.strings.size;
    fwrite(&reply, sizeof(reply), 1, out);
    if (!*reply.failure && request->inspection == INSPECT_NAMES) {
        fwrite(findings.runs, sizeof(*findings.runs), count, out);
        if (reply.frames)
            fwrite(findings.frames.items, sizeof(*findings.frames.items), reply.frames, out);
        fwrite(findings.strings.data, 1, reply.string_bytes, out);
    }
    return !fflush(out);
}

_Noreturn void inspector_main(void)
{
    prctl(PR_SET_NAME, "profstore-elf");
    set_limit(RLIMIT_CORE, 0);
    setpriority(PRIO_PROCESS, 0, MAX(getpriority(PRIO_PROCESS, 0), 10));
    /* A terminal or systemd signals the whole group. Dying of that would blame the file. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    elf_version(EV_CURRENT);

    FILE *out = fdopen(STDIN_FILENO, "w");
    struct inspector_request request;
    while (out && fread(&request, sizeof(request), 1, stdin) == 1) {
        limit_request(&request.limits);
        if (!answer(&request, stdin, out))
            _exit(1);
        alarm(0);
    }
    _exit(0);
}
