/* A whole JSON value in memory, for formats whose members come in any order and refer to each
 * other. Its nodes lie in one array, each before its children, so no depth needs recursion.
 *
 * Every function takes NULL for a value that is absent, and one of the wrong type as absent too. */
#pragma once

#include "base/text.h"

struct json_node {
    enum {
        JSON_NULL,
        JSON_BOOLEAN,
        JSON_NUMBER,
        JSON_STRING,
        JSON_ARRAY,
        JSON_OBJECT, /* its children are a key, a value, a key and so on */
    } type;
    uint32_t size; /* of a string; the children of an array or object; 1 for true */
    union {
        double number;
        const char *string;
        size_t descendants;
    };
};

/* The nodes may point into `json`. */
MUST_CHECK struct error *json_read_document(struct arena *arena, struct text json,
                                            const struct json_node **root);

/* The node after this one and all that it holds. */
static inline const struct json_node *json_after(const struct json_node *node)
{
    return node + 1 + (node->type >= JSON_ARRAY ? node->descendants : 0);
}

static inline size_t json_length(const struct json_node *array)
{
    return array && array->type == JSON_ARRAY ? array->size : 0;
}

/* Points `item` at each element of an array. `array` is evaluated more than once. */
#define json_each(item, array)                                                                     \
    for (const struct json_node *item = json_length(array) ? (array) + 1 : NULL,                   \
                                *item##_end = item ? json_after(array) : NULL;                     \
         item != item##_end; item = json_after(item))

/* Likewise at each key of an object. Its value is the node after it. */
#define json_each_key(key, object)                                                                 \
    for (const struct json_node *key = (object) && (object)->type == JSON_OBJECT ? (object) + 1    \
                                                                                 : NULL,           \
                                *key##_end = key ? json_after(object) : NULL;                      \
         key != key##_end; key = json_after(key + 1))

const struct json_node *json_member(const struct json_node *object, const char *name);

static inline double json_number_or(const struct json_node *node, double absent)
{
    return node && node->type == JSON_NUMBER ? node->number : absent;
}

static inline struct text json_string_of(const struct json_node *node)
{
    return node && node->type == JSON_STRING ? (struct text){node->string, node->size}
                                             : (struct text){0};
}
