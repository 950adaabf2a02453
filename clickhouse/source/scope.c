#include "clickhouse/source/scope.h"

#include <inttypes.h>

void scope_reset(struct fleet_scope *scope, struct budget *budget)
{
    arena_deinit(&scope->arena);
    *scope = (struct fleet_scope){.arena.budget = budget};
}

void scope_add_slots(struct fleet_scope *scope, struct slot_range slots)
{
    struct slot_range *range = scope->slots, *end = range + scope->slot_ranges;
    while (range < end && range + 1 < scope->slots + MAX_SCOPE_RANGES &&
           (slots.first > range->last + 1 || range->first > slots.last + 1))
        range++;
    if (range == end)
        scope->slots[scope->slot_ranges++] = slots;
    *range = (struct slot_range){MIN(range->first, slots.first), MAX(range->last, slots.last)};
}

bool scope_add_service(struct fleet_scope *scope, struct text name)
{
    struct arena *arena = &scope->arena;
    if (map_get(&scope->service_set, hash_text(name)) != MAP_ABSENT)
        return true;
    return (name = text_copy(arena, name)).data && vector_push(arena, &scope->services, name) &&
           map_put(arena, &scope->service_set, hash_text(name), 0);
}

uint64_t scope_hash_services(const struct fleet_scope *scope)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < scope_service_count(scope); i++)
        sum += hash_text(scope->services.items[i]).low;
    return sum;
}

void scope_append_days(const struct fleet_scope *scope, struct buffer *sql)
{
    if (scope->first_day)
        buffer_printf(sql, " AND day >= toDate(%" PRIu64 ")", scope->first_day);
}

void scope_append_stacks(const struct fleet_scope *scope, struct statement *statement)
{
    struct buffer *sql = &statement->sql;
    scope_append_days(scope, sql);
    for (size_t i = 0; i < scope->slot_ranges; i++)
        buffer_printf(sql, "%s OR hour BETWEEN %" PRIu64 " AND %" PRIu64 "%s",
                      i ? "" : " AND (hour = 0", scope->slots[i].first / SLOTS_IN_HOUR,
                      scope->slots[i].last / SLOTS_IN_HOUR, i + 1 < scope->slot_ranges ? "" : ")");
    scope_append_services(scope, statement);
}

void scope_append_services(const struct fleet_scope *scope, struct statement *statement)
{
    if (!scope_service_count(scope))
        return;
    struct buffer *names = statement_table(statement, "services", "name String");
    put_text(names, TEXT(""));
    vector_each (name, &scope->services)
        put_text(names, *name);
    buffer_append_string(&statement->sql, " AND service_name IN services");
}
