#include "server/runtime/prometheus.h"

void metric_describe(struct sink *sink, const char *name, const char *type, const char *help)
{
    sink_printf(sink, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void metric_counter(struct sink *sink, const char *name, const char *help, double value)
{
    metric_describe(sink, name, "counter", help);
    sink_printf(sink, "%s %.15g\n", name, value);
}

void metric_gauge(struct sink *sink, const char *name, const char *help, double value)
{
    metric_describe(sink, name, "gauge", help);
    sink_printf(sink, "%s %.15g\n", name, value);
}

void metric_label_value(struct sink *sink, const char *value)
{
    sink_string(sink, "\"");
    while (*value) {
        size_t plain = strcspn(value, "\"\\\n");
        sink_write(sink, value, plain);
        value += plain;
        if (*value) {
            sink_printf(sink, "\\%c", *value == '\n' ? 'n' : *value);
            value++;
        }
    }
    sink_string(sink, "\"");
}
