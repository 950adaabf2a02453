/* The certificates of both ports, which follow their files. Any thread may call these. */
#pragma once

#include "config/options.h"

#include <gnutls/gnutls.h>
#include <stdatomic.h>

/* What the files held at one time. It has been checked, and never changes. */
struct tls_identity {
    const char *certificate, *key, *client_ca; /* PEM; the last may be NULL */
    gnutls_certificate_credentials_t credentials;
    int64_t expires;
    uint64_t generation; /* counts from 1 */
    atomic_uint references;
    struct arena arena;
};

struct certificates;

/* Leaves `*certificates` NULL without --tls-cert. The options must outlast it. */
MUST_CHECK struct error *certificates_create(const struct options *options,
                                             struct certificates **certificates);
/* Accepts NULL. */
void certificates_destroy(struct certificates *certificates);

/* Reads the files again, one thread at a time. After an error, such as a key that has not been
 * renewed yet, the last good identity stays. */
MUST_CHECK struct error *certificates_reload(struct certificates *certificates);

/* The latest, until it is released. */
struct tls_identity *certificates_take(struct certificates *certificates);
/* Accepts NULL. */
void tls_identity_release(struct tls_identity *identity);
