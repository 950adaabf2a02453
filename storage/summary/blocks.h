/* Reads the tables of summaries.
 *
 * Parts are summarized a *chunk* at a time: a stretch of consecutive ids. What a chunk has in
 * one hour becomes a *block* of level 0, with a *summary* for each service and type. Blocks merge
 * into blocks of longer periods, and stay on as their children. So the blocks are a forest, and any
 * cut through it counts each sample once.
 *
 * A block is derived from samples that are still there, and is discarded with its ancestors when
 * one of those changes; or it is *history*, which stands for the parts below the horizon. The two
 * never merge. History gets coarser by losing its children. */
#pragma once

#include "storage/sqlite/database.h"
#include "storage/summary/encoding/layer.h"

struct summary_state {
    int64_t history;  /* how long it is kept, or 0 */
    uint64_t horizon; /* history stands for the parts below this id, even if some are still there */
    uint64_t next_part;            /* the parts from this id on are in no chunk */
    uint64_t edits;                /* changes whenever a block is removed or changed */
    uint64_t first_part, end_part; /* of those in the store; both are `next_part` without any */
    bool has_blocks, has_history;
};

MUST_CHECK struct error *summary_state_read(struct database *db, struct summary_state *state);

/* The store keeps these numbers. */
enum chunk_state {
    CHUNK_DUE = 0,
    CHUNK_BUILT = 1,
    CHUNK_EXPIRING = 2, /* its first parts are gone, and the rest will follow soon */
};

struct summary_chunk {
    uint64_t id; /* 0 if there is none */
    uint64_t first_part, end_part;
    uint64_t samples;
    enum chunk_state state;
    uint64_t version; /* changes with its parts */
};

typedef VECTOR(struct summary_chunk) chunk_vector;

MUST_CHECK struct error *chunk_read(struct database *db, uint64_t id, struct summary_chunk *chunk);
/* The first one that ends after this part. */
MUST_CHECK struct error *chunk_from(struct database *db, uint64_t part,
                                    struct summary_chunk *chunk);
/* Those that have no blocks, in order. */
MUST_CHECK struct error *chunks_unbuilt(struct database *db, struct arena *arena,
                                        chunk_vector *chunks);

/* The store keeps these numbers. */
enum summary_level {
    LEVEL_CHUNK,
    LEVEL_TEN_MINUTES,
    LEVEL_HOUR,
    LEVEL_SIX_HOURS,
    LEVEL_DAY,
    LEVEL_FIVE_DAYS,
    LEVEL_MONTH,
    LEVEL_COUNT,
};

struct level_shape {
    int64_t period; /* a block's earliest event is in one such period, counted from 1970 */
    int64_t slot;   /* the most time that a cell has */
    /* How large a summary is: one pick for this many events, up to a limit. */
    uint32_t events_per_pick, most_picks;
};

extern const struct level_shape level_shapes[LEVEL_COUNT];

#define BLOCK_DISCARDED "-1"

struct summary_block {
    uint64_t id, parent;
    uint64_t chunk; /* of a derived block of level 0 */
    enum summary_level level;
    bool is_history, has_children;
    int64_t earliest, latest; /* bounds on its events, both inclusive */
    int64_t arrival;          /* of its last profile */
    uint64_t events;
};

typedef VECTOR(struct summary_block) block_vector;

/* Appends the children of a block, or with 0 the roots, that may have events in [from, to). */
MUST_CHECK struct error *blocks_below(struct database *db, struct arena *arena, uint64_t parent,
                                      int64_t from, int64_t to, block_vector *blocks);

/* These append the blocks of the oldest or the newest chunk that has any. */
MUST_CHECK struct error *blocks_of_first_chunk(struct database *db, struct arena *arena,
                                               block_vector *blocks);
MUST_CHECK struct error *blocks_of_last_chunk(struct database *db, struct arena *arena,
                                              block_vector *blocks);

/* Appends the blocks of history that have no children, and so hold each of its events once. */
MUST_CHECK struct error *blocks_of_history(struct database *db, struct arena *arena,
                                           block_vector *blocks);

/* The bounds on the events in history, both inclusive. The first is the greater if there is none.
 */
MUST_CHECK struct error *history_extent(struct database *db, int64_t *earliest, int64_t *latest);

enum summary_flags {
    SUMMARY_NEGATIVE = 1 << 0,  /* it has the events whose values are */
    SUMMARY_REDUNDANT = 1 << 1, /* it has the profiles that are (part.h) */
    SUMMARY_WEIGHTED = 1 << 2,  /* it has one layer, whose picks have weights of their own */
    SUMMARY_TIMED = 1 << 3,     /* in a fleet: it has the profiles that have timestamps */
};

#define SUMMARY_MAX_LAYERS 16
/* Stands alone in `sample_keys` if they are too many to list. */
#define ANY_SAMPLE_KEY 0

/* Each layer after the first has as many picks as all before it, and the first few layers together
 * are an even sample by themselves. */
struct stored_summary {
    uint64_t id;
    uint64_t subject; /* summaries that agree in this and their sign and redundancy merge */
    unsigned flags;
    uint32_t picks, layers; /* `delete` takes picks away, and leaves this number */
    double mass;            /* what that many picks weigh together */
    /* Noise bounds the variance of a sum of picks, for each unit of their weight. This is what
     * earlier rounds of sampling left, to which its own adds: see noise_after. */
    double noise;
    u64_vector series; /* sorted */
    /* The key_spelling_hash of each key that its samples had, sorted. */
    u64_vector sample_keys;
    cell_vector cells; /* after summary_read_cells */
};

typedef VECTOR(struct stored_summary) summary_vector;

/* Checks the numbers of a summary that was just read, and gives it these two lists. */
MUST_CHECK struct error *summary_unpack(struct arena *arena, struct text series,
                                        struct text sample_keys, struct stored_summary *summary);
/* Appends a block's summaries, in order. */
MUST_CHECK struct error *summaries_of_block(struct database *db, struct arena *arena,
                                            uint64_t block, summary_vector *summaries);
MUST_CHECK struct error *summary_read_cells(struct database *db, struct arena *arena,
                                            struct stored_summary *summary);

static inline uint64_t layer_id(uint64_t summary, uint32_t layer)
{
    return summary * SUMMARY_MAX_LAYERS + layer;
}

/* Copies it into the arena. */
MUST_CHECK struct error *layer_read(struct database *db, struct arena *arena, uint64_t id,
                                    struct text *layer);

/* The picks in the first `layers`. */
static inline uint32_t layers_picks(const struct stored_summary *summary, uint32_t layers)
{
    return summary->picks >> (summary->layers - layers);
}

/* How many layers have about this many picks: at least one, and at most all. */
uint32_t layers_for(const struct stored_summary *summary, double picks);
/* What a pick weighs if this many layers are read. 0 if each has its own weight. */
double layers_step(const struct stored_summary *summary, uint32_t layers);
/* The noise of picks of this weight that were drawn from others. It is 0 if they are exact. */
double noise_after(double earlier_noise, double step);
