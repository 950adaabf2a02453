/* The value of one column of a row, as SQLite stores it. */
#pragma once

#include "base/text.h"

/* Zeroed is NULL. */
struct column_value {
    enum {
        BIND_NULL,
        BIND_INTEGER,
        BIND_REAL,
        BIND_TEXT,
        BIND_BLOB
    } type;
    union {
        int64_t integer;
        double real;
        struct text bytes;
    };
};

#define INTEGER_COLUMN(number) ((struct column_value){BIND_INTEGER, .integer = (int64_t)(number)})
#define TEXT_COLUMN(text) ((struct column_value){BIND_TEXT, .bytes = (text)})
#define BLOB_COLUMN(blob) ((struct column_value){BIND_BLOB, .bytes = (blob)})
#define NULL_COLUMN ((struct column_value){BIND_NULL, .integer = 0})
