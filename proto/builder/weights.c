#include "proto/builder/weights.h"

#include "model/measure.h"

#include <inttypes.h>

int64_t weights_scale(struct batch *batch, struct origin *origin, int decimals)
{
    struct unit unit = unit_named(origin->sample_unit);
    if (unit.bytes) {
        origin->sample_unit = TEXT("bytes");
        return unit.bytes;
    }
    int64_t scale = unit.nanoseconds;
    if (!scale && decimals && origin->period && text_is(origin->sample_type, "samples")) {
        origin->sample_type = origin->period_type.size ? origin->period_type : TEXT("cpu");
        scale = origin->period;
    }
    if (scale) {
        origin->sample_unit = TEXT("nanoseconds");
        return scale;
    }
    if (!decimals)
        return 1;
    for (scale = 1; decimals--;)
        scale *= 10;
    batch_warn(batch,
               "some counts have decimals, so all were multiplied by %" PRId64
               "; if they are times, give their unit, as in --sample-type cpu/milliseconds",
               scale);
    return scale;
}
