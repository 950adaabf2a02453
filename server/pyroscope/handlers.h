/* The handlers behind Pyroscope's routes. docs/pyroscope.md says how its model maps to ours. */
#pragma once

#include "server/http/route.h"

/* catalog.c */
struct error *pyroscope_profile_types(struct request *request);
struct error *pyroscope_label_names(struct request *request);
struct error *pyroscope_label_values(struct request *request);
struct error *pyroscope_list_label_values(struct request *request);
struct error *pyroscope_series(struct request *request);
struct error *pyroscope_profile_stats(struct request *request);

/* stacktraces.c */
struct error *pyroscope_merge_stacktraces(struct request *request);
struct error *pyroscope_merge_span_profile(struct request *request);
struct error *pyroscope_merge_profile(struct request *request);
struct error *pyroscope_diff(struct request *request);

/* timeline.c */
struct error *pyroscope_select_series(struct request *request);

/* heatmap.c */
struct error *pyroscope_select_heatmap(struct request *request);

/* settings.c */
struct error *pyroscope_get_settings(struct request *request);
struct error *pyroscope_set_setting(struct request *request);
struct error *pyroscope_delete_setting(struct request *request);

/* render.c */
struct error *pyroscope_render(struct request *request);
struct error *pyroscope_render_diff(struct request *request);

/* receive.c */
struct error *pyroscope_push(struct request *request);
struct error *pyroscope_ingest(struct request *request);
