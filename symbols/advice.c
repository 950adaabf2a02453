#include "symbols/advice.h"

#include "base/output/table.h"
#include "symbols/inventory.h"

#include <ctype.h>

/* One word for a shell, in which a sender's text can be nothing but text. */
static void append_word(struct buffer *command, struct text text)
{
    bool plain = text.size;
    for (size_t i = 0; i < text.size; i++)
        plain &= isalnum((unsigned char)text.data[i]) ||
                 (text.data[i] && strchr("+,-./:@_", text.data[i]));
    buffer_append_string(command, plain ? " " : " '");
    if (text_starts_with(text, "-"))
        buffer_append_string(command, "./");
    for (struct text rest = text; rest.size;) {
        size_t size = rest.size;
        struct text part = text_cut(&rest, '\'');
        buffer_append_printable(command, part);
        if (part.size < size)
            buffer_append_string(command, "'\\''");
    }
    buffer_append_string(command, plain ? "" : "'");
}

static const char *explain(const struct choice *choice, struct arena *arena)
{
    if (choice->problem.size)
        return arena_printf(arena, "its file cannot be read: %s", choice->problem.data);
    if (!choice->best)
        return "no file with its symbols was found";
    if (choice->quality < QUALITY_PARTIAL_DWARF)
        return arena_printf(arena, "its file has only %s%s",
                            choice->quality == QUALITY_SYMBOL_TABLE ? "a " : "",
                            symbol_quality_name(choice->quality));
    if (!code_layout_is_exact(&choice->layout) && !choice->layout.fixed)
        return "its debug file does not cover these addresses; the binary itself may place them";
    return "its debug file does not cover these addresses, or they have only just arrived";
}

struct error *symbols_advise(struct reader *reader, struct text binary, struct text build_id,
                             struct store_address store, struct arena *arena, struct advice *advice)
{
    struct error *err;
    struct build_ids ids = build_ids_parse(build_id);
    *advice =
        (struct advice){"the profile has no ELF build id for it; link with -Wl,--build-id", NULL};
    if (!*build_ids_first(&ids))
        return NULL;

    struct database *db = reader_database(reader);
    struct choice choice;
    struct text lookup;
    if ((err = inventory_choose(db, &ids, arena, &choice)) ||
        (err = symbol_lookups_problem(db, choice.wanted, arena, &lookup)))
        return err;
    advice->reason = explain(&choice, arena);
    if (advice->reason && lookup.size)
        advice->reason = arena_printf(arena, "%s; %s", advice->reason, lookup.data);
    if (choice.quality == QUALITY_DWARF &&
        (choice.layout.fixed || code_layout_is_exact(&choice.layout)))
        return advice->reason ? NULL : arena_error(arena);

    struct buffer command = {.arena = arena};
    buffer_append_string(&command, "profstore symbols add");
    if (store.value) {
        buffer_printf(&command, " %s", store.option);
        append_word(&command, text_of(store.value));
    }
    bool is_stripped = choice.best && choice.quality < QUALITY_PARTIAL_DWARF;
    append_word(&command, is_stripped || !binary.size ? TEXT("DEBUG_FILE") : binary);
    advice->command = buffer_text(&command).data;
    return advice->reason && advice->command ? NULL : arena_error(arena);
}
