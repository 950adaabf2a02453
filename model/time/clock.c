#include "model/time/clock.h"

#include "base/units.h"
#include "model/meaning.h"

const char *clock_diagnosis(int64_t time, int64_t now)
{
    if (time > now)
        return "its clock or time zone may be wrong";
    if (clock_is_plausible(saturating_multiply(time, SECOND), now))
        return "it seems to give seconds instead of nanoseconds";
    if (clock_is_plausible(saturating_multiply(time, MILLISECOND), now))
        return "it seems to give milliseconds instead of nanoseconds";
    if (clock_is_plausible(saturating_multiply(time, MICROSECOND), now))
        return "it seems to give microseconds instead of nanoseconds";
    return "its clock may not be set, or may count from the boot";
}

/* False if there is none. A profile with no time gets that of its arrival. */
static bool find_implausible(const struct profile *profile, int64_t now, int64_t *time)
{
    if (profile->time && !clock_is_plausible(*time = saturate(profile->time), now))
        return true;
    vector_each (sample, &profile->samples)
        for (size_t i = 0; sample->timestamps && i < sample->observations; i++)
            if (!clock_is_plausible(*time = saturate(sample->timestamps[i]), now))
                return true;
    return false;
}

struct error *clock_doubt_batch(const struct batch *batch, int64_t now, const char **doubt)
{
    *doubt = NULL;
    vector_each (profile, &batch->profiles) {
        int64_t time;
        if (!find_implausible(profile, now, &time))
            continue;
        char room[32];
        struct indices resource = batch->resources.items[profile->resource].attributes;
        struct buffer sentence = {.arena = batch->arena};
        buffer_append_string(&sentence, "a profile of ");
        buffer_append_mended(&sentence, text_truncate(service_name_of(batch, resource, room), 200));
        buffer_printf(&sentence, " is dated %s, and is kept as sent; %s",
                      format_time(time / SECOND * SECOND).text, clock_diagnosis(time, now));
        *doubt = buffer_text(&sentence).data;
        return buffer_error(&sentence);
    }
    return NULL;
}
