#include "query/selection/matchers.h"

#include "base/buffer.h"
#include "base/vector.h"

#include <ctype.h>
#include <unistr.h>

struct parser {
    struct arena *arena;
    struct text rest;
};

static bool take(struct parser *parser, const char *token)
{
    parser->rest = text_trim(parser->rest);
    if (!text_starts_with(parser->rest, token))
        return false;
    parser->rest.data += strlen(token);
    parser->rest.size -= strlen(token);
    return true;
}

static struct error *expected(const struct parser *parser, const char *what)
{
    struct text rest = text_truncate(text_trim(parser->rest), 40);
    const char *example = "a selector looks like {service.name=\"api\", thread.name=~\"http-.*\"}";
    if (!rest.size)
        return error_new(ERROR_USAGE, "expected %s at the end; %s", what, example);
    return error_new(ERROR_USAGE, "expected %s at '%.*s'; %s", what, TEXT_ARGS(rest), example);
}

/* Appends what the escape at `*at`, just past its backslash, stands for. */
static void unescape(struct text text, size_t *at, struct buffer *out)
{
    static const char letters[] = "abfnrtv\\\"'", meanings[] = "\a\b\f\n\r\t\v\\\"'";
    char letter = text.data[*at];
    const char *simple = strchr(letters, letter);
    size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    uint8_t bytes[4];
    if (simple) {
        buffer_append(out, &meanings[simple - letters], 1);
        ++*at;
    } else if (digits && *at + digits < text.size &&
               text_from_hex((struct text){text.data + *at + 1, digits}, bytes)) {
        uint32_t code = 0;
        for (size_t i = 0; i < digits / 2; i++)
            code = code << 8 | bytes[i];
        int size = letter == 'x' ? 1 : u8_uctomb(bytes, code, sizeof(bytes));
        buffer_append(out, bytes, (size_t)MAX(size, 0));
        *at += digits + 1;
    } else {
        buffer_append(out, "\\", 1); /* people write "a\.b" in a regular expression */
    }
}

/* A quoted string, or else a run of characters up to one of `stops`. */
static struct error *parse_word(struct parser *parser, const char *stops, const char *what,
                                struct text *word)
{
    struct text text = parser->rest = text_trim(parser->rest);
    struct buffer out = {.arena = parser->arena};
    size_t at = 0;
    if (text_starts_with(text, "“") || text_starts_with(text, "‘"))
        return expected(parser, "straight quotes (\") in place of typographic ones");
    if (text.size && strchr("\"'`", text.data[0])) {
        char quote = text.data[at++];
        while (at < text.size && text.data[at] != quote) {
            char next = text.data[at++];
            if (next == '\\' && quote != '`' && at < text.size)
                unescape(text, &at, &out);
            else
                buffer_append(&out, &next, 1);
        }
        if (at++ == text.size)
            return expected(parser, "a closing quote for the string");
    } else {
        while (at < text.size && !isspace((unsigned char)text.data[at]) &&
               !strchr(stops, text.data[at]))
            at++;
        if (!at)
            return expected(parser, what);
        buffer_append(&out, text.data, at);
    }
    parser->rest = (struct text){text.data + at, text.size - at};
    /* Attributes are compared in their mended form. */
    if (out.failed || !(*word = text_mend(parser->arena, (struct text){out.data, out.size})).data)
        return arena_error(parser->arena);
    return NULL;
}

static struct error *add(struct parser *parser, struct matchers *matchers, struct matcher matcher)
{
    if (matchers->count == MATCHERS_MAX)
        return error_new(ERROR_USAGE, "a selection takes at most %d matchers", MATCHERS_MAX);
    return vector_push(parser->arena, matchers, matcher) ? NULL : arena_error(parser->arena);
}

static struct error *parse_key(struct parser *parser, struct text *key)
{
    return parse_word(parser, "=!~,{}\"'`", "an attribute's name", key);
}

/* Parses what follows the key. */
static struct error *parse_matcher(struct parser *parser, struct text key,
                                   struct matchers *matchers)
{
    struct matcher matcher = {.key = key};
    if (take(parser, "=~"))
        matcher.op = MATCHER_REGEX;
    else if (take(parser, "!~"))
        matcher.op = MATCHER_NOT_REGEX;
    else if (take(parser, "!="))
        matcher.op = MATCHER_NOT_EQUAL;
    else if (!take(parser, "="))
        return expected(parser, "=, !=, =~ or !~");

    struct error *err;
    if ((err = parse_word(parser, "=,{}\"'`", "a value", &matcher.value)))
        return err;
    if (matcher.op == MATCHER_REGEX || matcher.op == MATCHER_NOT_REGEX) {
        SCOPED(arena_deinit) struct arena trial = {.budget = parser->arena->budget};
        struct regex *regex;
        if ((err = regex_compile(&trial, matcher.value, REGEX_WHOLE, &regex)))
            return err;
    }
    return add(parser, matchers, matcher);
}

static bool at_end(const struct parser *parser)
{
    return !text_trim(parser->rest).size;
}

struct error *matchers_parse(struct arena *arena, struct text text, struct matchers *matchers)
{
    if (text.size && memchr(text.data, 0, text.size))
        return error_new(ERROR_USAGE, "a selector cannot hold a NUL character");
    struct parser parser = {arena, text};
    struct error *err;
    bool braced = take(&parser, "{"), first = !braced, more = true;
    while (more && !at_end(&parser) && !text_starts_with(text_trim(parser.rest), "}")) {
        struct text key = {0};
        if ((err = parse_key(&parser, &key)))
            return err;
        if (first && (braced = take(&parser, "{"))) {
            err = add(&parser, matchers, (struct matcher){TEXT("__name__"), key, MATCHER_EQUAL});
        } else {
            err = parse_matcher(&parser, key, matchers);
            more = take(&parser, ",");
        }
        if (err)
            return err;
        first = false;
    }
    if (braced && !take(&parser, "}"))
        return expected(&parser, "a comma or }");
    return at_end(&parser) ? NULL : expected(&parser, braced ? "nothing more" : "a comma");
}

struct error *matcher_test_in(struct arena *arena, struct regex **regex, struct regex_watch watch,
                              const struct matcher *matcher, struct text value, bool *holds)
{
    struct error *err = NULL;
    bool matched = false;
    if (matcher->op == MATCHER_EQUAL || matcher->op == MATCHER_NOT_EQUAL)
        matched = text_equal(value, matcher->value);
    else if (*regex || !(err = regex_compile(arena, matcher->value, REGEX_WHOLE, regex))) {
        regex_set_watch(*regex, watch);
        err = regex_match(*regex, value, &matched);
    }
    *holds = matched == (matcher->op == MATCHER_EQUAL || matcher->op == MATCHER_REGEX);
    return err;
}

struct error *matcher_test(const struct matcher *matcher, struct text value, bool *holds)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct regex *regex = NULL;
    return matcher_test_in(&arena, &regex, (struct regex_watch){0}, matcher, value, holds);
}

static void append_quoted(struct buffer *selector, struct text text)
{
    buffer_append_string(selector, "\"");
    for (size_t i = 0; i < text.size; i++) {
        buffer_append_string(selector, text.data[i] == '"' || text.data[i] == '\\' ? "\\" : "");
        buffer_append(selector, &text.data[i], 1);
    }
    buffer_append_string(selector, "\"");
}

void matchers_append(struct buffer *selector, const struct matchers *matchers)
{
    static const char *const operators[] = {"=", "!=", "=~", "!~"};
    buffer_append_string(selector, "{");
    vector_each (matcher, matchers) {
        bool is_plain = matcher->key.size;
        for (size_t i = 0; i < matcher->key.size; i++)
            is_plain &=
                isalnum((unsigned char)matcher->key.data[i]) || strchr("._", matcher->key.data[i]);
        buffer_append_string(selector, matcher > matchers->items ? ", " : "");
        (is_plain ? buffer_append_text : append_quoted)(selector, matcher->key);
        buffer_append_string(selector, operators[matcher->op]);
        append_quoted(selector, matcher->value);
    }
    buffer_append_string(selector, "}");
}
