/* Prometheus-style matchers: {service.name="api", thread.name=~"http-.*"}.
 *
 * A key names an attribute of any level; the innermost wins, and a missing one compares as empty.
 * Here and wherever results are grouped, `k8s_pod_name` also finds `k8s.pod.name`, and the derived
 * `service_name` and `process_name` are those of the SQL views. */
#pragma once

#include "base/buffer.h"
#include "model/search/key.h"
#include "query/selection/regex.h"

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

/* Appends copies. Braces, and quotes around a plain word, are optional. A name in front of the
 * braces matches `__name__`. */
MUST_CHECK struct error *matchers_parse(struct arena *arena, struct text text,
                                        struct matchers *matchers);

/* The reverse: appends them as a selector. */
void matchers_append(struct buffer *selector, const struct matchers *matchers);

/* Whether a matcher holds for this value, which must be valid UTF-8. */
MUST_CHECK struct error *matcher_test(const struct matcher *matcher, struct text value,
                                      bool *holds);
/* The same for many values. `*regex` is NULL at first, and is then kept in `arena`. */
MUST_CHECK struct error *matcher_test_in(struct arena *arena, struct regex **regex,
                                         struct regex_watch watch, const struct matcher *matcher,
                                         struct text value, bool *holds);

/* The one value that fares otherwise than a missing one. Empty unless there is just one. */
static inline struct text matcher_only_value(const struct matcher *matcher)
{
    bool compares = matcher->op == MATCHER_EQUAL || matcher->op == MATCHER_NOT_EQUAL;
    return compares ? matcher->value : (struct text){0};
}
