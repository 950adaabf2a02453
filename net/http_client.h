/* Calls other servers over HTTP and HTTPS, through libcurl. A client makes one call at a time, and
 * keeps its connection for the next. One thread uses it at a time.
 *
 * The usual variables, such as https_proxy, are obeyed, except for calls to this machine. */
#pragma once

#include "base/output/sink.h"

enum redirects {
    REDIRECTS_NONE,
    REDIRECTS_SAME_ORIGIN, /* to the same scheme, host and port */
    REDIRECTS_ANY,
};

/* Any may be NULL or 0. The strings must outlast the client. */
struct http_settings {
    const char *ca;                /* a PEM file, trusted in place of the system's authorities */
    const char *certificate, *key; /* PEM files */
    const char *abstract_socket;   /* connects to this Unix socket, whatever the URL's host */
    const char *address;           /* connects to this IP address, whatever the URL's host */
    int64_t connect_timeout;
    enum redirects redirects;
    bool never_proxies;
    bool accepts_compression; /* from other machines; the reply is inflated as it arrives */
};

/* A file in a multipart form. */
struct http_part {
    const char *name;
    struct text contents;
};

/* All but `url` may be NULL or 0, and what it points to must last until the call has ended. */
struct http_call {
    const char *url;
    const char *const *headers; /* "Name: value", ..., NULL */

    /* A call that has one of these three is a POST. */
    struct text body; /* counts if its `data` is set */
    FILE *body_file;  /* is sent from its position to its end */
    const struct http_part *parts;
    size_t part_count;

    int64_t timeout;       /* of the whole call */
    int64_t stall_timeout; /* for which fewer than `stall_rate` bytes a second may move */
    long stall_rate;
    uint64_t reply_limit; /* of bytes; a longer reply is ERROR_TOO_LARGE */

    struct sink *reply; /* gets the body of a successful reply as it arrives */
    /* Gets each header of a successful reply, before its body. */
    void (*on_header)(void *context, struct text name, struct text value);
    /* Asked at least once a second. An error ends the call, and is its outcome. */
    struct error *(*proceed)(void *context, uint64_t sent, uint64_t to_send);
    void *context;
};

/* It lasts until the client's next call. */
struct http_reply {
    int status;               /* 0 if none came */
    const char *content_type; /* empty if there is none */
    struct text refusal;      /* the start of the body, terminated, unless the status is 2xx */
    const char *redirect;     /* where a redirect that was not followed leads, or NULL */
    /* The kind of failure, if the network is at fault. It holds no part of the URL. */
    const char *network_failure;
};

struct http_client;

/* NULL without memory. */
struct http_client *http_client_create(struct http_settings settings);
/* Accepts NULL. */
void http_client_destroy(struct http_client *client);

/* A refusal by the server is no error: look at the status. A failure of the network is
 * ERROR_UNAVAILABLE. `reply` is filled in either way. */
MUST_CHECK struct error *http_client_call(struct http_client *client, const struct http_call *call,
                                          struct http_reply *reply);

/* Makes the calls of many clients at once, on one thread. */
struct http_group;

/* NULL on failure. */
struct http_group *http_group_create(void);
/* Its clients must have no call under way, or be destroyed first. Accepts NULL. */
void http_group_destroy(struct http_group *group);

/* Begins a call. Destroying the client abandons it. */
MUST_CHECK struct error *http_group_start(struct http_group *group, struct http_client *client,
                                          const struct http_call *call);

/* Gets the `context` of a call that has ended, and its outcome as from http_client_call. It owns
 * the error, and may start further calls. */
typedef void http_done_fn(void *context, struct error *err, const struct http_reply *reply);
/* Waits for the network for at most `timeout`, and carries the calls on. */
void http_group_run(struct http_group *group, int64_t timeout, http_done_fn *done);
