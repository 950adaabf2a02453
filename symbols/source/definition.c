#include "symbols/source/definition.h"

#include <ctype.h>

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character & 0x80;
}

/* Compilers give such names to closures and to code outside any function. */
static bool is_made_up(struct text word)
{
    struct text stem = word;
    while (stem.size && isdigit((unsigned char)stem.data[stem.size - 1]))
        stem.size--;
    return !stem.size ||
           (stem.size < word.size &&
            (text_is(stem, "func") || text_is(stem, "gowrap") || text_is(stem, "deferwrap")));
}

/* The last word outside brackets: `add` of `shop.(*Cart).add` or of `Cart<T>::add(int) const`.
 * Empty if there is none. */
static struct text own_name(struct text function)
{
    struct text name = {0};
    int depth = 0;
    for (size_t i = 0; i < function.size; i++) {
        char character = function.data[i];
        depth += (strchr("(<[{", character) != NULL) - (depth && strchr(")>]}", character));
        if (depth || !is_word_character(character))
            continue;
        struct text word = {function.data + i, 0};
        while (i + word.size < function.size && is_word_character(word.data[word.size]))
            word.size++;
        i += word.size - 1;
        if (!is_made_up(word) && !text_is(word, "const"))
            name = word;
    }
    return name;
}

static bool has_word(struct text line, struct text word)
{
    const char *end = line.data + line.size;
    for (const char *at = line.data; (at = memmem(at, (size_t)(end - at), word.data, word.size));
         at++)
        if ((at == line.data || !is_word_character(at[-1])) &&
            (at + word.size == end || !is_word_character(at[word.size])))
            return true;
    return false;
}

int64_t definition_find(struct text contents, struct text function, int64_t line)
{
    struct text name = own_name(function);
    int64_t found = 0;
    for (int64_t number = 1; name.size && contents.size && number <= line; number++)
        if (has_word(text_cut(&contents, '\n'), name))
            found = number;
    return found;
}

bool definition_may_be_in(struct text contents, struct text function, int64_t line)
{
    struct text rest = contents;
    int64_t lines = 0;
    for (; rest.size; lines++)
        text_cut(&rest, '\n');
    return line <= lines && (!own_name(function).size || definition_find(contents, function, line));
}
