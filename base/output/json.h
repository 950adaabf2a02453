/* Writes one JSON value to a sink, as it goes. Failures end up in the sink.
 *
 *     SCOPED(json_deinit) struct json json;
 *     json_init(&json, sink);
 *     json_begin_object(&json);
 *     json_key(&json, "total"), json_integer(&json, total);
 *     json_end_object(&json);
 */
#pragma once

#include "base/output/sink.h"

/* It must stay in place from json_init on. */
struct json {
    struct sink *sink;
    struct yajl_gen_t *generator;
    size_t used;
    _Alignas(16) char room[1024];
};

void json_init(struct json *json, struct sink *sink);
void json_deinit(struct json *json);

void json_begin_object(struct json *json);
void json_end_object(struct json *json);
void json_begin_array(struct json *json);
void json_end_array(struct json *json);

void json_key(struct json *json, const char *key);
/* A string, or a key. Invalid UTF-8 and NULs are mended. */
void json_text(struct json *json, struct text text);
/* NULL is null. */
void json_string(struct json *json, const char *string);
void json_hex(struct json *json, struct text bytes);
void json_integer(struct json *json, int64_t number);
/* The shortest form that reads back the same. NaN and the infinities are strings. */
void json_double(struct json *json, double number);
void json_bool(struct json *json, bool value);
void json_null(struct json *json);
/* A value that is JSON already. */
void json_raw(struct json *json, struct text value);
