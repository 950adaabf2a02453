#include "proto/import/foreign.h"

#include "base/unicode.h"

#define IMPORT " | profstore import -"
#define WITH_PPROF "convert it with: pprof -proto PROGRAM FILE" IMPORT
#define WITH_SPEEDSCOPE "open it at speedscope.app, and import what its Export button saves"
#define GPERFTOOLS "a gperftools CPU profile; " WITH_PPROF
#define CPROFILE                                                                                   \
    "from Python's cProfile; convert it with: python -m flameprof --format=log FILE" IMPORT
#define CHROME_TRACE                                                                               \
    "a Chrome trace; take its CPU profiles out with: jq '[(.traceEvents? // .)[] | "               \
    "select(.name == \"ProfileChunk\")] | group_by([.pid, .id])[] | map(.args.data) | "            \
    "{nodes: map(.cpuProfile.nodes[]?), samples: map(.cpuProfile.samples[]?), "                    \
    "timeDeltas: map(.timeDeltas[]?)}' FILE" IMPORT "; for its other events, " WITH_SPEEDSCOPE
#define HEAP_DUMP "a dump of the heap's objects, which has no stacks; "

/* A file starts with `magic`, and has `mark` too unless that is NULL. */
static const struct foreign_format {
    struct text magic;
    const char *mark, *advice;
} formats[] = {
#define MAGIC(literal)                                                                             \
    {                                                                                              \
        literal, sizeof(literal) - 1                                                               \
    }
    {MAGIC("PERFILE2"), .advice = "perf.data; convert it with: perf script -F +pid -i FILE" IMPORT},
    {MAGIC("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"), .advice = GPERFTOOLS},
    {MAGIC("\0\0\0\0\3\0\0\0\0\0\0\0"), .advice = GPERFTOOLS},
    {MAGIC("heap profile:"), .advice = "a heap profile of gperftools or Go as text; " WITH_PPROF},
    {MAGIC("--- contention"), .advice = "a lock profile as text; " WITH_PPROF},
    {MAGIC("--- mutex"), .advice = "a lock profile as text; " WITH_PPROF},
    {MAGIC("goroutine profile:"), .advice = "a Go profile as text; fetch it without ?debug"},
    {MAGIC("goroutine "), "]:\n", "a dump of Go's stacks; fetch the profile without ?debug"},
    {MAGIC("go 1."), " trace",
     "a Go execution trace; convert it with: go tool trace -pprof=sync FILE" IMPORT},
    {MAGIC("heap_v2/"), .advice =
                            "a jemalloc heap profile; convert it with: jeprof --collapsed "
                            "PROGRAM FILE | profstore import --sample-type inuse_space/bytes -"},
    {MAGIC("Nettrace"), .advice = "a .NET trace; convert it with: dotnet-trace convert --format "
                                  "speedscope FILE"},
    {MAGIC("# callgrind format"), .advice = "a Callgrind profile; " WITH_SPEEDSCOPE},
    {MAGIC("version: 1"), "\nevents:", "a Callgrind or Xdebug profile; " WITH_SPEEDSCOPE},
    {MAGIC("v8-version,"), .advice = "the log of node --prof; record with node --cpu-prof instead"},
    {MAGIC("gmon\1"), .advice = "from gprof, which keeps no stacks; record with perf record -g"},
    {MAGIC("memray\0"),
     .advice = "a Memray capture; convert it with: memray transform speedscope FILE"},
    {MAGIC("JAVA PROFILE"), .advice = HEAP_DUMP "record allocations with JFR instead"},
    {MAGIC("{\"snapshot\":"), .advice = HEAP_DUMP "record with node --heap-prof instead"},
    {MAGIC("{"), "\"traceEvents\":", CHROME_TRACE},
    {MAGIC("["), "\"ph\"", CHROME_TRACE},
    {MAGIC("<?xml"), "<svg", "a picture; import the stacks that it was drawn from"},
    {MAGIC("<!DOCTYPE"), .advice = "a web page; import the profile that it was made from"},
    {MAGIC("<!doctype"), .advice = "a web page; import the profile that it was made from"},
    {MAGIC("PK\3\4"), .advice = "a zip archive; unpack it with: unzip -p FILE" IMPORT},
    {MAGIC("\xfd\x37zXZ"), .advice = "compressed with xz; unpack it with: xz -dc FILE" IMPORT},
    {MAGIC("BZh"), "1AY&SY", "compressed with bzip2; unpack it with: bzip2 -dc FILE" IMPORT},
    {MAGIC("\177ELF"), .advice = "a program; to name its frames, give it to profstore symbols"},
    {MAGIC("SQLite format 3"), .advice = "a database; to copy a store's profiles, use: profstore "
                                         "export --db FILE --format otlp" IMPORT},
#undef MAGIC
};

static struct error *refuse(const char *advice)
{
    return error_new(ERROR_INVALID, "the file is %s", advice);
}

/* A dict with a tuple for a key, in Python's marshal format, whose top bit marks shared objects. */
static bool is_marshalled(struct text start)
{
    return start.size > 2 && (start.data[0] & 0x7f) == '{' &&
           ((start.data[1] & 0x7f) == ')' || (start.data[1] & 0x7f) == '(') && start.data[2] == 3;
}

struct error *foreign_by_start(struct text start, bool is_text)
{
    if (is_marshalled(start))
        return refuse(CPROFILE);
    if (is_text)
        start = text_trim(without_byte_order_mark(start));
    start.size = MIN(start.size, 4 * KIB);
    for (const struct foreign_format *format = formats; format < formats + ARRAY_SIZE(formats);
         format++) {
        struct text head = {start.data, MIN(start.size, format->magic.size)};
        if (text_equal(head, format->magic) &&
            (!format->mark || memmem(start.data, start.size, format->mark, strlen(format->mark))))
            return refuse(format->advice);
    }
    return NULL;
}

struct error *foreign_by_members(const struct json_node *root)
{
    static const struct {
        const char *members[2], *advice;
    } known[] = {
        {{"traceEvents", "traceEvents"}, CHROME_TRACE},
        {{"snapshot", "edges"}, HEAP_DUMP "record with node --heap-prof instead"},
        {{"meta", "threads"}, "from the Firefox Profiler or samply; " WITH_SPEEDSCOPE},
        {{"mode", "frames"},
         "from Ruby's stackprof; convert its dump with: stackprof "
         "--stackcollapse DUMP" IMPORT},
        {{"root_frame", "duration"}, "from pyinstrument; record with pyinstrument -r speedscope"},

    };
    for (size_t i = 0; i < ARRAY_SIZE(known); i++)
        if (json_member(root, known[i].members[0]) && json_member(root, known[i].members[1]))
            return refuse(known[i].advice);
    return NULL;
}
