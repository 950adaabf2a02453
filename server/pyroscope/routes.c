/* The part of Pyroscope's API that Grafana, profilecli and the SDKs call. */
#include "server/pyroscope/connect.h"
#include "server/pyroscope/handlers.h"

#define QUERIER "/querier.v1.QuerierService/"
#define SETTINGS "/settings.v1.SettingsService/"

/* For the calls whose callers fall back on their defaults. */
static struct error *nothing_to_say(struct request *request)
{
    Pyroscope__Empty *asked;
    struct error *err = connect_read(request, &pyroscope__empty__descriptor, &asked);
    return err ? err : connect_reply_empty(request);
}

static struct error *unimplemented(struct request *request)
{
    return error_new(ERROR_UNSUPPORTED, "profstore does not serve %s", request->path);
}

/* The ports open only once the store is ready. */
static struct error *ready(struct request *request)
{
    sink_string(reply_begin(request, 200, "text/plain"), "ready\n");
    return NULL;
}

#define READ(method, path, handler)                                                                \
    {                                                                                              \
        method, path, ACCESS_READ, handler, .refuse = connect_refuse                               \
    }
#define SEND(path, handler)                                                                        \
    {                                                                                              \
        "POST", path, ACCESS_SEND, handler, .refuse = connect_refuse, .raw_body = true             \
    }

const struct route pyroscope_routes[] = {
    READ("POST", QUERIER "ProfileTypes", pyroscope_profile_types),
    READ("POST", QUERIER "LabelNames", pyroscope_label_names),
    READ("POST", QUERIER "LabelValues", pyroscope_label_values),
    READ("POST", QUERIER "Series", pyroscope_series),
    READ("POST", QUERIER "GetProfileStats", pyroscope_profile_stats),
    READ("POST", QUERIER "SelectMergeStacktraces", pyroscope_merge_stacktraces),
    READ("POST", QUERIER "SelectMergeSpanProfile", pyroscope_merge_span_profile),
    READ("POST", QUERIER "SelectMergeProfile", pyroscope_merge_profile),
    READ("POST", QUERIER "Diff", pyroscope_diff),
    READ("POST", QUERIER "SelectSeries", pyroscope_select_series),
    READ("POST", QUERIER "SelectHeatmap", pyroscope_select_heatmap),
    READ("POST", SETTINGS "Get", pyroscope_get_settings),
    READ("POST", SETTINGS "Set", pyroscope_set_setting),
    READ("POST", SETTINGS "Delete", pyroscope_delete_setting),
    READ("GET", "/pyroscope/label-values", pyroscope_list_label_values),
    READ("GET", "/pyroscope/render", pyroscope_render),
    READ("GET", "/pyroscope/render-diff", pyroscope_render_diff),

    READ("POST", QUERIER "AnalyzeQuery", nothing_to_say),
    READ("POST", "/capabilities.v1.FeatureFlagsService/GetFeatureFlags", nothing_to_say),

    READ(NULL, "/adhocprofiles.v1.*", unimplemented),
    READ(NULL, "/pyroscope/*", unimplemented),
    READ(NULL, "/querier.v1.*", unimplemented),
    READ(NULL, "/settings.v1.*", unimplemented),
    READ(NULL, "/vcs.v1.*", unimplemented),
    SEND("/debuginfo.v1alpha1.*", unimplemented),

    SEND("/push.v1.PusherService/Push", pyroscope_push),
    SEND("/ingest", pyroscope_ingest),
    SEND("/pyroscope/ingest", pyroscope_ingest),

    {"GET", "/ready", ACCESS_OPEN, .handle = ready, .quick = true},
    {0},
};
