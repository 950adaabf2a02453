/* A series is what the profiles of one source have in common. */
#pragma once

#include "model/meaning.h"

struct series {
    struct profile profile; /* with no time, duration, id, payload or samples */
    struct measure measure;
    uint64_t resource_id, resource_set;
    struct text service_name, host_name; /* in the batch's arena */
    uint64_t process;                    /* process_of */
};
