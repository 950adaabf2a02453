/* Kinds of fleets, and the request that one of their senders makes at a given time. A request
 * depends only on the settings, the sender and the time. */
#pragma once

#include "bench/workload/request.h"

struct fleet;

struct shape {
    const char *name;
    uint64_t interval;        /* seconds between a sender's reports */
    uint64_t senders, events; /* defaults */
    void (*init)(struct fleet *fleet, struct arena *arena);
    /* `start` is in Unix seconds. */
    void (*report)(const struct fleet *fleet, uint64_t sender, uint64_t start, uint64_t *random,
                   struct request *request);
    /* NULL if the senders report in every interval. */
    bool (*is_due)(const struct fleet *fleet, uint64_t start);
};

struct fleet {
    uint64_t seed;
    uint64_t services;
    uint64_t events;       /* in a profile */
    uint64_t deploy_every; /* seconds, or 0 */
    uint64_t start, end;   /* Unix seconds */
    struct program *programs;
};

extern const struct shape shape_hosts, shape_idle, shape_sdk, shape_demo;

/* What the eBPF profiler reports of one process, in a profile of that time and duration: a
 * timestamp for each event, on CPU or else with the time spent off it. Its period, if it has
 * one, is a multiple of the usual 50 ms. */
void fleet_add_ebpf_profile(struct request *request, struct build build, struct profile profile,
                            uint64_t pid, uint64_t events, bool on_cpu, uint64_t *random);
