/* What identifies a binary. Profiles and ELF files are matched by these, never by name. */
#pragma once

#include "model/batch.h"

#define GNU_ID_SIZE 129
#define GO_ID_SIZE 129
#define HTLHASH_SIZE 33

/* Each is empty if it is absent, or a placeholder that different binaries could share. */
struct build_ids {
    char gnu[GNU_ID_SIZE]; /* lower-case hex */
    char go[GO_ID_SIZE];
    char htlhash[HTLHASH_SIZE]; /* lower-case hex */
};

struct build_ids build_ids_of_mapping(const struct batch *batch, const struct mapping *mapping);
/* From one id of any kind, as pprof has it. An htlhash passes for a GNU id. */
struct build_ids build_ids_parse(struct text id);

/* From the bytes of an ELF note. */
void gnu_id_from_bytes(struct text bytes, char id[GNU_ID_SIZE]);
void go_id_from_text(struct text text, char id[GO_ID_SIZE]);
/* From a whole file. */
void htlhash_from_contents(struct text contents, char id[HTLHASH_SIZE]);

/* The one to show: the first that is not empty. Empty if all are. */
const char *build_ids_first(const struct build_ids *ids);
