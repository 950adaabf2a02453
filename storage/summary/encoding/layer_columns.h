/* The columns of a layer, for its encoder and its decoder.
 *
 * A location mostly has few callees, so each frame is stored as its rank among those of its caller,
 * and not at all where there is only one. The locations are numbered from 1 in the order of their
 * ids, and 0 stands for the root. */
#pragma once

enum {
    /* For each location: how much its id exceeds the one before. */
    COLUMN_LOCATIONS,
    /* For the root and each location: how many callees it has, and their numbers as differences. */
    COLUMN_CALLEE_COUNTS,
    COLUMN_CALLEES,
    /* For each new stack: how many frames of the one before it drops, and the ranks of its own. */
    COLUMN_DROPPED,
    COLUMN_RANKS,
    /* For each pick: 0 if it has the stack of the one before, 1 if it has none, or else 1 more than
     * the frames that its stack adds. */
    COLUMN_ADDED,
    /* For each pick: its pair, which of that series' cells it is in, and perhaps its weight. */
    COLUMN_PAIRS,
    COLUMN_CELLS,
    COLUMN_WEIGHTS,
    /* For each pair of a series and an attribute set, as differences: the series' first cell, and
     * the set's id. */
    COLUMN_PAIR_CELLS,
    COLUMN_PAIR_SETS,
    LAYER_COLUMNS,
};

enum {
    ADDED_SAME_STACK,
    ADDED_NO_STACK,
};
