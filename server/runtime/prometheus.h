/* Lines of Prometheus's text format, for GET /metrics. */
#pragma once

#include "base/output/sink.h"

/* The HELP and TYPE lines, for samples that the caller writes. */
void metric_describe(struct sink *sink, const char *name, const char *type, const char *help);
/* A whole metric without labels. */
void metric_counter(struct sink *sink, const char *name, const char *help, double value);
void metric_gauge(struct sink *sink, const char *name, const char *help, double value);
/* In quotes, and escaped. */
void metric_label_value(struct sink *sink, const char *value);
