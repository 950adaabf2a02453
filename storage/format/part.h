/* A part: up to a few hundred consecutive samples of one profile, packed into one row. A profile is
 * one part or more, with consecutive ids. docs/storage.md describes the bytes. */
#pragma once

#include "model/batch.h"

#define PART_MAX_SAMPLES 255
#define PART_MAX_OBSERVATIONS 512

/* What the profiles that arrived together, with the same time and duration, have in common. */
struct window {
    uint64_t first_part, last_part;
    int64_t time; /* as sent, or the arrival if not `dated` */
    uint64_t duration;
    bool dated;
    /* Bounds, both inclusive, on their events: a timestamp, or else `time`. */
    int64_t earliest, latest;
    int64_t arrival;
    enum revision revision;
};

struct part {
    uint64_t id;
    uint64_t profile; /* the id of the profile's first part; grows with arrival */
    uint64_t series;  /* all else that is said about the profile: see batch_reader_series */
    const struct window *window;
    struct text profile_id;  /* as sent, or else assigned */
    struct hash fingerprint; /* of the profile's content; the same in any store */
    bool id_was_sent;
    bool redundant; /* a sibling measures the same, so this profile has no kind and no value_ns */
    bool continued; /* the first sample began in the part before, and is counted there */
    bool has_values, has_times, has_links;
    bool has_payload;
    bool has_increases; /* in place of the values of a cumulative dump: see sent_values.h */

    /* Of the whole profile, and set only in its first part. */
    uint64_t profile_samples;
    int64_t profile_total;

    size_t samples;      /* 0 only if the profile has none */
    size_t observations; /* one for each sample in turn, then the further ones, in order */
    int64_t scale;
    uint32_t layout;
    struct text data;
};

/* Each of these unpacks one field of every sample. */
void part_stacks(const struct part *part, uint64_t stacks[PART_MAX_SAMPLES]);
void part_attribute_sets(const struct part *part, uint64_t sets[PART_MAX_SAMPLES]);
/* 0 is no link. The others count from 1 within the part: see scan_links. */
void part_links(const struct part *part, uint64_t links[PART_MAX_SAMPLES]);
/* The sum of all of a sample's observations, those in later parts too. 0 where `continued`. */
void part_sums(const struct part *part, int64_t sums[PART_MAX_SAMPLES]);

/* Each of these unpacks one field of every observation. */
void part_owners(const struct part *part, uint64_t samples[PART_MAX_OBSERVATIONS]);
/* 1 where there are no values. */
void part_values(const struct part *part, int64_t values[PART_MAX_OBSERVATIONS]);
/* The window's time where there are no timestamps. */
void part_times(const struct part *part, int64_t times[PART_MAX_OBSERVATIONS]);
