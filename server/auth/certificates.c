#include "server/auth/certificates.h"

#include "base/file.h"
#include "base/log.h"
#include "base/units.h"

#include <gnutls/x509.h>
#include <pthread.h>
#include <stdlib.h>

#define LARGEST_PEM (4 * MIB)

struct certificates {
    const struct options *options;
    pthread_mutex_t lock; /* guards the change of `latest` */
    struct tls_identity *latest;
};

void tls_identity_release(struct tls_identity *identity)
{
    if (!identity || --identity->references)
        return;
    if (identity->credentials)
        gnutls_certificate_free_credentials(identity->credentials);
    arena_deinit(&identity->arena);
    free(identity);
}

/* `before` is NULL the first time. A pipe can be read only once. */
static struct error *read_pem(const struct options *options, enum option_id id, const char *before,
                              struct arena *arena, const char **pem)
{
    const char *path = options_text(options, id);
    struct text contents = {0};
    struct stat file;
    struct error *err = NULL;
    if (before && !stat(path, &file) && !S_ISREG(file.st_mode))
        err = (contents = text_copy(arena, text_of(before))).data ? NULL : arena_error(arena);
    else if (path)
        err = file_read(arena, path, LARGEST_PEM, &contents);
    *pem = contents.data;
    return error_wrap(err, "--%s", option_table[id].name);
}

static struct error *read_files(const struct options *options, const struct tls_identity *before,
                                struct tls_identity *identity)
{
    struct error *err;
    struct arena *arena = &identity->arena;
    if ((err = read_pem(options, OPTION_TLS_CERT, before->certificate, arena,
                        &identity->certificate)) ||
        (err = read_pem(options, OPTION_TLS_KEY, before->key, arena, &identity->key)))
        return err;
    return read_pem(options, OPTION_TLS_CLIENT_CA, before->client_ca, arena, &identity->client_ca);
}

static gnutls_datum_t datum_of(const char *pem)
{
    return (gnutls_datum_t){(unsigned char *)pem, (unsigned)text_of(pem).size};
}

static struct error *find_expiry(struct tls_identity *identity)
{
    gnutls_x509_crt_t *chain;
    unsigned length;
    if (gnutls_certificate_get_x509_crt(identity->credentials, 0, &chain, &length))
        return error_no_memory();
    identity->expires = INT64_MAX;
    for (unsigned i = 0; i < length; i++) {
        int64_t expires =
            saturating_multiply(gnutls_x509_crt_get_expiration_time(chain[i]), SECOND);
        identity->expires = MIN(identity->expires, expires);
        gnutls_x509_crt_deinit(chain[i]);
    }
    gnutls_free(chain);
    return NULL;
}

/* This is also the check for gRPC, which would not say what is wrong with a certificate. */
static struct error *make_credentials(struct tls_identity *identity)
{
    if (gnutls_certificate_allocate_credentials(&identity->credentials))
        return error_no_memory();
    gnutls_datum_t certificate = datum_of(identity->certificate), key = datum_of(identity->key);
    gnutls_datum_t authority = datum_of(identity->client_ca);
    int status = gnutls_certificate_set_x509_key_mem(identity->credentials, &certificate, &key,
                                                     GNUTLS_X509_FMT_PEM);
    if (status < 0)
        return error_new(ERROR_FAILED,
                         "--tls-cert and --tls-key are not a PEM certificate and its unencrypted "
                         "key: %s",
                         gnutls_strerror(status));
    if (identity->client_ca && gnutls_certificate_set_x509_trust_mem(
                                   identity->credentials, &authority, GNUTLS_X509_FMT_PEM) <= 0)
        return error_new(ERROR_FAILED, "--tls-client-ca holds no PEM certificate");
    return find_expiry(identity);
}

static bool is_same(const struct tls_identity *a, const struct tls_identity *b)
{
    return text_is(text_of(a->certificate), b->certificate) && text_is(text_of(a->key), b->key) &&
           text_is(text_of(a->client_ca), b->client_ca);
}

struct error *certificates_reload(struct certificates *certificates)
{
    static const struct tls_identity none;
    struct tls_identity *old = certificates->latest, *fresh = calloc(1, sizeof(*fresh));
    if (!fresh)
        return error_no_memory();
    fresh->references = 1;
    fresh->generation = old ? old->generation + 1 : 1;
    struct error *err = read_files(certificates->options, old ? old : &none, fresh);
    if (err || (old && is_same(old, fresh)) || (err = make_credentials(fresh))) {
        tls_identity_release(fresh);
        return err;
    }
    pthread_mutex_lock(&certificates->lock);
    certificates->latest = fresh;
    pthread_mutex_unlock(&certificates->lock);
    if (old)
        log_info("new connections get the renewed TLS files; the certificate expires at %s",
                 format_time(fresh->expires).text);
    tls_identity_release(old);
    return NULL;
}

struct tls_identity *certificates_take(struct certificates *certificates)
{
    pthread_mutex_lock(&certificates->lock);
    struct tls_identity *identity = certificates->latest;
    identity->references++;
    pthread_mutex_unlock(&certificates->lock);
    return identity;
}

struct error *certificates_create(const struct options *options, struct certificates **result)
{
    bool has_certificate = options_given(options, OPTION_TLS_CERT);
    *result = NULL;
    if (has_certificate != options_given(options, OPTION_TLS_KEY))
        return error_new(ERROR_USAGE, "give --tls-cert and --tls-key together");
    if (!has_certificate && options_given(options, OPTION_TLS_CLIENT_CA))
        return error_new(ERROR_USAGE, "--tls-client-ca needs --tls-cert and --tls-key");
    if (!has_certificate)
        return NULL;

    struct certificates *certificates = malloc(sizeof(*certificates));
    if (!certificates)
        return error_no_memory();
    *certificates = (struct certificates){options, PTHREAD_MUTEX_INITIALIZER, NULL};
    struct error *err = certificates_reload(certificates);
    if (err)
        certificates_destroy(certificates);
    else
        *result = certificates;
    return err;
}

void certificates_destroy(struct certificates *certificates)
{
    if (!certificates)
        return;
    tls_identity_release(certificates->latest);
    free(certificates);
}
