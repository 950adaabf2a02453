/* Prometheus-style matchers: {service.name="api", thread.name=~"http-.*"}.
 *
 * A key names an attribute of any level; the innermost wins, and a missing one compares as empty.
 * Here and wherever results are grouped, `k8s_pod_name` also finds `k8s.pod.name`, and the derived
 * `service_name` and `process_name` are those of the SQL views. */
#pragma once

#include "base/text.h"

#define MATCHERS_MAX 64

enum matcher_operator {
    MATCHER_EQUAL,
    MATCHER_NOT_EQUAL,
    MATCHER_REGEX, /* anchored at both ends */
    MATCHER_NOT_REGEX,
};

struct matcher {
    struct text key, value;
    enum matcher_operator op;
};

/* A vector (base/vector.h). All must hold. */
struct matchers {
    struct matcher *items;
    size_t count, capacity;
};

/* Appends copies. The braces are optional; a name in front of them matches `__name__`. */
MUST_CHECK struct error *matchers_parse(struct arena *arena, struct text text,
                                        struct matchers *matchers);
