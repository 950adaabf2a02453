// The fault shim is a library that tests preload into an unchanged profstore. This is its control
// panel: the file $FAULTS_CONTROL, which both the test and the shim map. See ../shim.py.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum operation {
    OPERATION_READ,
    OPERATION_WRITE,
    OPERATION_SYNC,
    OPERATION_ALLOCATION,
    OPERATION_COUNT,
};

struct control {
    _Atomic int64_t countdown[OPERATION_COUNT]; // at 1, the next such operation fails; 0 is off
    _Atomic int64_t seen[OPERATION_COUNT];
    _Atomic int64_t failures;
    _Atomic int64_t lasting;    // after the first failure, all later ones of its kind fail too
    _Atomic int64_t fatal;      // SIGKILL instead of a failure
    _Atomic int64_t disk_full;  // writes fail for lack of space, not with an I/O error
    _Atomic int64_t hold_syncs; // syncs wait while this is set
    _Atomic int64_t syncs_held;
    _Atomic int64_t sync_delay;  // microseconds that each sync takes
    _Atomic int64_t free_bytes;  // what the file system reports, unless 0
    _Atomic int64_t clock_shift; // seconds added to the time of day that profstore reads
    _Atomic int64_t time_passed; // seconds added to that and to its monotonic clock
};

extern struct control *control;

// Counts an operation, and says whether it is to fail. Callable from any thread, at any time.
bool should_fail(enum operation operation);
