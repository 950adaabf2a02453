/* What commands say on standard error. */
#include "cli/command.h"

#include "base/output/table.h"
#include "storage/read/reader.h"
#include "storage/sqlite/database.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool progress_is_shown;

static void write_printable(const char *message, size_t limit)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct buffer safe = {.arena = &arena};
    /* Messages of several lines keep their breaks. */
    for (struct text rest = text_of(message); rest.size;) {
        buffer_append_printable(&safe, text_cut(&rest, '\n'));
        if (rest.size)
            buffer_append_string(&safe, limit == SIZE_MAX ? "\n  " : " ");
    }
    struct text text = safe.failed ? TEXT("out of memory") : buffer_text(&safe);
    text = text_truncate(text, limit);
    fprintf(stderr, "%.*s", TEXT_ARGS(text));
}

void progress_clear(void)
{
    if (progress_is_shown)
        fputs("\r\033[K", stderr);
    progress_is_shown = false;
}

void progress(const char *format, ...)
{
    static int64_t due;
    int64_t now = clock_monotonic();
    if (!due)
        due = isatty(STDERR_FILENO) ? now + 300 * MILLISECOND : INT64_MAX;
    if (now < due)
        return;
    due = now + 100 * MILLISECOND;

    char message[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);

    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    progress_clear();
    write_printable(message, window.ws_col ? window.ws_col - 1U : 79);
    progress_is_shown = true;
}

void progress_elapsed(const char *doing)
{
    static int64_t started;
    if (!started)
        started = clock_monotonic();
    progress("%s: %d s", doing, (int)((clock_monotonic() - started) / SECOND));
}

static int show_elapsed(void *doing)
{
    progress_elapsed(doing);
    return interrupted;
}

void progress_follow(struct reader *reader, const char *doing)
{
    sqlite3_progress_handler(reader_database(reader)->connection, 10000, show_elapsed,
                             (void *)doing);
}

void note(const char *format, ...)
{
    char message[8 * KIB];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);

    progress_clear();
    fflush(stdout);
    write_printable(message, SIZE_MAX);
    fputc('\n', stderr);
}

void print_line(struct sink *out, const char *line)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct buffer safe = {.arena = &arena};
    buffer_append_printable(&safe, text_of(line));
    sink_fail(out, buffer_error(&safe));
    sink_printf(out, "%.*s\n", TEXT_ARGS(safe));
}
