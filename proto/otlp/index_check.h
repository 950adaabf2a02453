/* Checks the indices of a batch that was filled as a sender wrote it. Private to this folder.
 *
 * A faulty entry is emptied, and so is each entry that refers to it. Only the profiles that reach
 * one of them are refused, in the words of the first fault. */
#pragma once

#include "model/batch.h"

/* The first seven are their field numbers in a ProfilesDictionary. */
enum table {
    TABLE_MAPPING = 1,
    TABLE_LOCATION,
    TABLE_FUNCTION,
    TABLE_LINK,
    TABLE_STRING,
    TABLE_ATTRIBUTE,
    TABLE_STACK,
    TABLE_RESOURCE,
    TABLE_SCOPE,
    TABLE_SAMPLE,
    TABLE_PROFILE,
    TABLE_COUNT,
};

struct fault {
    enum table owner; /* with `entry`, where `field` is */
    uint32_t entry;
    const char *field;
    enum table table; /* in which `number` is out of range; or 0, and `number` is past `limit` */
    int64_t number;
    size_t limit;
};

struct checker {
    struct batch *batch;
    size_t sizes[TABLE_COUNT]; /* what the sender's indices must be below; at least 1 */
    struct map faulty;         /* (table, entry) to an index into `faults` */
    VECTOR(struct fault) faults;
    struct fault last; /* why the last check failed */
};

/* Records a fault in an entry. False on failure. */
MUST_CHECK bool checker_blame(struct checker *checker, enum table table, uint32_t entry,
                              struct fault fault);
MUST_CHECK struct error *checker_check_dictionary(struct checker *checker);

/* These two follow checker_check_dictionary. The first leaves out the samples. */
bool checker_check_profile(struct checker *checker, const struct profile *profile);
bool checker_check_sample(struct checker *checker, uint32_t position, const struct sample *sample);
/* Words `last`. NULL on failure. */
MUST_CHECK const char *checker_explain(const struct checker *checker);

/* Warns of the first oddity in the batch that is kept as sent. */
void checker_warn(const struct checker *checker);
