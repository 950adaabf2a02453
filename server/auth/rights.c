#include "server/auth/rights.h"

#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>

#define DIGEST_SIZE 32

bool header_shows_proxy(struct text name)
{
    static const char *const names[] = {
        "Forwarded",
        "Via",
        "X-Real-IP",
        "X-Client-IP",
        "True-Client-IP",
        "CF-Connecting-IP",
        "X-Original-Forwarded-For",
        "X-Envoy-External-Address",
    };
    const struct text prefix = TEXT("X-Forwarded");
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (text_is_caseless(name, names[i]))
            return true;
    return text_equal_caseless((struct text){name.data, MIN(name.size, prefix.size)}, prefix);
}

bool host_is_of_proxy(const struct options *options, struct text authority)
{
    struct text port, host = address_split(authority, &port);
    vector_each (allowed, options_all(options, OPTION_ALLOW_HOST))
        if (text_equal_caseless(host, address_split(text_of(*allowed), &port)))
            return true;
    return false;
}

/* Digests are compared, so that the time shows neither a token's bytes nor its length. */
static bool is_same_secret(struct text a, struct text b)
{
    unsigned char first[DIGEST_SIZE], second[DIGEST_SIZE];
    return a.size && b.size && !gnutls_hash_fast(GNUTLS_DIG_SHA256, a.data, a.size, first) &&
           !gnutls_hash_fast(GNUTLS_DIG_SHA256, b.data, b.size, second) &&
           !gnutls_memcmp(first, second, DIGEST_SIZE);
}

static unsigned rights_of_token(const struct tokens *tokens, struct text token)
{
    unsigned rights = 0;
    for (enum access access = ACCESS_SEND; access < ACCESS_COUNT; access++)
        if (is_same_secret(token, text_of(tokens->values[access])))
            rights |= access == ACCESS_ADMIN ? RIGHT(ACCESS_COUNT) - 1 : RIGHT(access);
    return rights;
}

unsigned tokens_rights(const struct tokens *tokens, struct text authorization)
{
    struct text credentials = text_trim(authorization), scheme = text_cut(&credentials, ' ');
    credentials = text_trim(credentials);
    if (text_is_caseless(scheme, "Bearer"))
        return rights_of_token(tokens, credentials);

    gnutls_datum_t encoded = {(unsigned char *)credentials.data, (unsigned)credentials.size}, pair;
    if (!text_is_caseless(scheme, "Basic") || !credentials.size ||
        gnutls_base64_decode2(&encoded, &pair))
        return 0;
    struct text password = {(const char *)pair.data, pair.size};
    text_cut(&password, ':');
    unsigned rights = rights_of_token(tokens, password);
    gnutls_free(pair.data);
    return rights;
}

struct error *rights_check(enum access access, unsigned of_port, unsigned of_token,
                           bool has_authorization)
{
    if ((of_port | of_token) & RIGHT(access))
        return NULL;
    return error_new(of_token ? ERROR_FORBIDDEN : ERROR_UNAUTHENTICATED,
                     "%sthis needs the %s token, as the header 'Authorization: Bearer TOKEN'; "
                     "`profstore token` on the server prints it",
                     of_token            ? "that token is for something else: "
                     : has_authorization ? "unknown token: "
                                         : "",
                     access_name(access));
}
