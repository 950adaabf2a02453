/* What makes a SQLite file a store of this format. */
#pragma once

#include "model/digest.h"
#include "storage/sqlite/database.h"

#define SCHEMA_APPLICATION_ID 0x50524f46 /* "PROF" */
#define SCHEMA_VERSION 2
#define SCHEMA_PAGE_SIZE 8192

/* schema.sql and views.sql have these numbers too. */
#define EPOCH_BITS 11
#define LINKS_PER_PART 256

enum part_flag {
    PART_CONTINUED = 1,
    PART_REDUNDANT = 2,
    PART_ID_WAS_SENT = 4,
    PART_HAS_PAYLOAD = 8,
    PART_HAS_INCREASES = 16,
};

/* Refuses a foreign or newer file by its first bytes, before SQLite can change anything in it. */
MUST_CHECK struct error *schema_verify_header(int descriptor);
/* The same through a connection, which also sees the WAL. An empty file has version 0. */
MUST_CHECK struct error *schema_verify(struct database *db, int64_t *version);
