#include "proto/perf/fields.h"

#include <ctype.h>

/* No header has more before its event. */
#define MAX_WORDS 24
/* perf pads a period to this, and an id to less. */
#define PERIOD_WIDTH 10

static struct text slice(struct text text, size_t from, size_t to)
{
    return (struct text){from ? text.data + from : text.data, to - from};
}

static struct text cut_word(struct text *rest)
{
    size_t start = 0;
    while (start < rest->size && isblank((unsigned char)rest->data[start]))
        start++;
    size_t end = start;
    while (end < rest->size && !isblank((unsigned char)rest->data[end]))
        end++;
    struct text word = slice(*rest, start, end);
    *rest = slice(*rest, end, rest->size);
    return word;
}

/* -1 unless it is all digits. */
static int64_t number_of(struct text word)
{
    int64_t number = word.size && word.size <= 18 ? 0 : -1;
    for (size_t i = 0; i < word.size && number >= 0; i++)
        number = isdigit((unsigned char)word.data[i]) ? number * 10 + (word.data[i] - '0') : -1;
    return number;
}

static bool is_made_of(struct text word, const char *characters)
{
    for (size_t i = 0; i < word.size; i++)
        if (!strchr(characters, word.data[i]))
            return false;
    return word.size;
}

/* Of `1505.671342:`, or -1. */
static int64_t time_of(struct text word)
{
    if (!text_ends_with(word, ":"))
        return -1;
    word.size--;
    int64_t seconds = number_of(text_cut(&word, '.')), fraction = number_of(word);
    if (seconds < 0 || fraction < 0 || word.size > 9)
        return -1;
    for (size_t digits = word.size; digits < 9; digits++)
        fraction *= 10;
    return saturating_add(saturating_multiply(seconds, SECOND), fraction);
}

/* Of `[003]`, or -1. */
static int64_t cpu_of(struct text word)
{
    bool is_bracketed = text_starts_with(word, "[") && text_ends_with(word, "]");
    return is_bracketed ? number_of(slice(word, 1, word.size - 1)) : -1;
}

static bool is_event(struct text word)
{
    return word.size > 1 && text_ends_with(word, ":");
}

/* `123` or `120/123`, where perf writes -1 for one that it does not know. */
static bool is_ids(struct text word)
{
    struct text first = text_cut(&word, '/');
    return (number_of(first) >= 0 || text_is(first, "-1")) &&
           (!word.size || number_of(word) >= 0 || text_is(word, "-1"));
}

static bool is_numeric(struct text word)
{
    return is_ids(word) || cpu_of(word) >= 0;
}

/* Reads the first `count` words from the right, since the command may hold anything. */
static void read_task(const struct text *words, size_t count, struct perf_header *header)
{
    /* -F +tod prints a date and a time of day, and -F +misc letters for the mode. */
    if (count > 2 && words[count - 2].size == 10 && words[count - 2].data[4] == '-' &&
        is_made_of(words[count - 1], "0123456789:."))
        count -= 2;
    if (count > 1 && is_made_of(words[count - 1], "KUHGgMESp") && is_numeric(words[count - 2]))
        count--;
    if (count && (header->cpu = cpu_of(words[count - 1])) >= 0)
        count--;
    if (count && is_ids(words[count - 1])) {
        struct text second = words[--count], first = text_cut(&second, '/');
        header->pid = second.size ? number_of(first) : -1;
        header->tid = number_of(second.size ? second : first);
    }
    if (count) {
        const char *end = words[count - 1].data + words[count - 1].size;
        header->command = (struct text){words[0].data, (size_t)(end - words[0].data)};
    }
}

static void read_after_time(struct text rest, struct perf_header *header)
{
    header->rest = rest;
    struct text word = cut_word(&rest), after = rest;
    /* An address may be all digits too, but it is padded to 16. */
    size_t width = (size_t)(rest.data - header->rest.data);
    if (number_of(word) >= 0 && (width < 16 || is_event(cut_word(&after)))) {
        header->period = number_of(word);
        header->rest = rest;
        word = cut_word(&rest);
    }
    if (is_event(word)) {
        header->event = slice(word, 0, word.size - 1);
        header->rest = rest;
    }
}

/* With no time between them, only its width tells a period from an id. */
static bool ends_in_period(struct text line, const struct text *words, size_t count)
{
    if (!count || number_of(words[count - 1]) < 0)
        return false;
    const char *before = count > 1 ? words[count - 2].data + words[count - 2].size : line.data;
    return words[count - 1].data + words[count - 1].size - before >= PERIOD_WIDTH;
}

bool perf_parse_header(struct text line, struct perf_header *header)
{
    *header = (struct perf_header){.pid = -1, .tid = -1, .cpu = -1, .time = -1, .period = -1};
    struct text words[MAX_WORDS], rest = line;
    size_t count = 0, event = MAX_WORDS;
    bool is_sure = false;
    for (; count < MAX_WORDS && (words[count] = cut_word(&rest)).size; count++) {
        if ((header->time = time_of(words[count])) >= 0) {
            read_task(words, count, header);
            read_after_time(rest, header);
            return true;
        }
        /* A command may end in a colon too, as `tmux: server` does. */
        if (!is_sure && is_event(words[count])) {
            event = count;
            header->rest = rest;
            is_sure = count && is_numeric(words[count - 1]);
        }
    }
    if (!is_sure && event + 1 < count && is_numeric(words[count - 1])) {
        header->rest = (struct text){0};
    } else if (event < count) {
        header->event = slice(words[event], 0, words[event].size - 1);
        count = event;
    }
    if (ends_in_period(line, words, count))
        header->period = number_of(words[--count]);
    read_task(words, count, header);
    return is_sure;
}

static bool read_address(struct text word, uint64_t *address)
{
    *address = 0;
    for (size_t i = 0; i < word.size; i++) {
        char digit = word.data[i];
        if (!isdigit((unsigned char)digit) && (digit < 'a' || digit > 'f'))
            return false;
        *address = *address << 4 | (uint64_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    }
    return word.size && word.size <= 16;
}

/* Takes `(BINARY)` off the end. It may hold parentheses itself, as in `(/bin/a (deleted))`. */
static struct text cut_binary(struct text *rest)
{
    size_t depth = 0;
    for (size_t at = text_ends_with(*rest, ")") ? rest->size : 0; at--;) {
        depth += (rest->data[at] == ')') - (rest->data[at] == '(');
        if (depth)
            continue;
        if (at && rest->data[at - 1] != ' ')
            break; /* a function's parameters */
        struct text binary = slice(*rest, at + 1, rest->size - 1);
        *rest = text_trim(slice(*rest, 0, at));
        return binary;
    }
    return (struct text){0};
}

static struct text without_offset(struct text text)
{
    const char *plus = text.size ? memrchr(text.data, '+', text.size) : NULL;
    size_t at = plus ? (size_t)(plus - text.data) : text.size;
    return text_starts_with(slice(text, at, text.size), "+0x") ? slice(text, 0, at) : text;
}

bool perf_parse_frame(struct text line, struct perf_frame *frame)
{
    if (!line.size || !read_address(cut_word(&line), &frame->address))
        return false;
    line = text_trim(line);
    frame->binary = without_offset(cut_binary(&line));
    frame->symbol = without_offset(line);
    return true;
}

bool perf_parse_source(struct text line, struct text *file, int64_t *number)
{
    *file = (struct text){0};
    *number = 0;
    line = text_trim(line);
    if (text_ends_with(line, " (inlined)"))
        line.size -= strlen(" (inlined)");
    if (text_ends_with(line, "]")) /* BINARY[ADDRESS] */
        return true;
    const char *colon = line.size ? memrchr(line.data, ':', line.size) : NULL;
    size_t at = colon ? (size_t)(colon - line.data) : 0;
    int64_t found = colon ? number_of(slice(line, at + 1, line.size)) : -1;
    if (found > 0) {
        *file = slice(line, 0, at);
        *number = found;
    }
    return found >= 0;
}

struct text perf_event_name(struct text event)
{
    size_t at = event.size;
    while (at && event.data[at - 1] != ':' && event.data[at - 1] != '/')
        at--;
    if (!at || !is_made_of(slice(event, at, event.size), "ukhIGHpPSDWeb"))
        return event;
    return slice(event, 0, event.data[at - 1] == ':' ? at - 1 : at);
}
