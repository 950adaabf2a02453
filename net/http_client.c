#include "net/http_client.h"

#include "base/units.h"
#include "net/url.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <unistd.h>

#define CONNECT_TIMEOUT (10 * SECOND)
#define MOST_REDIRECTS 5L
#define LONGEST_REFUSAL (64 * KIB)

/* The state of a client's current or last call. */
struct transfer {
    struct http_call call;
    struct arena arena;
    struct buffer refusal;
    curl_mime *form;
    uint64_t received;
    const char *redirect;
    struct error *stopped;
    char failure[CURL_ERROR_SIZE];
};

struct http_client {
    struct http_settings settings;
    CURL *curl;
    struct http_group *group; /* while it has a call under way there */
    struct transfer transfer;
};

struct http_group {
    CURLM *curl;
    int sockets;   /* an epoll descriptor: libcurl's own wait takes time for every idle call */
    int64_t timer; /* when libcurl wants to be called, or INT64_MAX */
};

struct http_client *http_client_create(struct http_settings settings)
{
    struct http_client *client = calloc(1, sizeof(*client));
    if (!client || !(client->curl = curl_easy_init())) {
        free(client);
        return NULL;
    }
    client->settings = settings;
    return client;
}

static void forget_transfer(struct http_client *client)
{
    curl_easy_reset(client->curl); /* it keeps its connection */
    curl_mime_free(client->transfer.form);
    arena_deinit(&client->transfer.arena);
    error_destroy(client->transfer.stopped);
    client->transfer = (struct transfer){0};
}

void http_client_destroy(struct http_client *client)
{
    if (!client)
        return;
    if (client->group)
        curl_multi_remove_handle(client->group->curl, client->curl);
    forget_transfer(client);
    curl_easy_cleanup(client->curl);
    free(client);
}

static int status_of(const struct http_client *client)
{
    long status = 0;
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

static struct error *reply_too_large(uint64_t limit)
{
    return error_new(ERROR_TOO_LARGE, "the reply is larger than %s",
                     format_size((int64_t)limit).text);
}

static size_t on_body(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct http_client *client = context;
    struct transfer *transfer = &client->transfer;
    const struct http_call *call = &transfer->call;
    if (status_of(client) / 100 != 2) {
        buffer_append(&transfer->refusal, data, size);
        return transfer->refusal.size > LONGEST_REFUSAL ? 0 : size;
    }
    transfer->received += size;
    if (call->reply_limit && transfer->received > call->reply_limit)
        transfer->stopped = reply_too_large(call->reply_limit);
    else if (call->reply && (sink_write(call->reply, data, size), call->reply->error))
        transfer->stopped = error_copy(call->reply->error);
    return transfer->stopped ? 0 : size;
}

/* libcurl follows either every redirect or none, so the others end the call at their header. */
static bool may_follow(struct http_client *client, struct text location)
{
    struct transfer *transfer = &client->transfer;
    const char *from = NULL, *to = text_copy(&transfer->arena, location).data;
    curl_easy_getinfo(client->curl, CURLINFO_EFFECTIVE_URL, &from);
    enum redirects allowed = client->settings.redirects;
    if (allowed == REDIRECTS_ANY ||
        (allowed == REDIRECTS_SAME_ORIGIN && from && to && url_keeps_origin(from, to)))
        return true;
    transfer->redirect = to;
    return false;
}

static size_t on_header(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct http_client *client = context;
    const struct http_call *call = &client->transfer.call;
    struct text value = {data, size}, name = text_cut(&value, ':');
    if (status_of(client) / 100 == 3 && text_is_caseless(name, "Location"))
        return may_follow(client, text_trim(value)) ? size : 0;
    if (call->on_header && status_of(client) / 100 == 2 && name.size < size)
        call->on_header(call->context, name, text_trim(value));
    return size;
}

static int on_progress(void *context, curl_off_t to_receive, curl_off_t received,
                       curl_off_t to_send, curl_off_t sent)
{
    (void)to_receive, (void)received;
    struct transfer *transfer = context;
    if (!transfer->stopped)
        transfer->stopped =
            transfer->call.proceed(transfer->call.context, (uint64_t)sent, (uint64_t)to_send);
    return transfer->stopped != NULL;
}

static void set_connection(CURL *curl, const struct http_settings *settings, const char *url)
{
    int64_t timeout = settings->connect_timeout ? settings->connect_timeout : CONNECT_TIMEOUT;
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "profstore/" PROFSTORE_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L); /* or a time-out would wait for the resolver */
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)(timeout / MILLISECOND));
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, (long)(settings->redirects != REDIRECTS_NONE));
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, MOST_REDIRECTS);
    bool is_loopback = url_is_loopback(url);
    if (is_loopback || settings->never_proxies)
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
    if (!is_loopback && settings->accepts_compression)
        curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
}

/* Going on without one of these would reach or trust the wrong server. False without memory. */
static bool set_identities(CURL *curl, const struct http_settings *settings, const char *url)
{
    return !curl_easy_setopt(curl, CURLOPT_URL, url) &&
           !curl_easy_setopt(curl, CURLOPT_ABSTRACT_UNIX_SOCKET, settings->abstract_socket) &&
           !curl_easy_setopt(curl, CURLOPT_SSLCERT, settings->certificate) &&
           !curl_easy_setopt(curl, CURLOPT_SSLKEY, settings->key) &&
           (!settings->ca || (!curl_easy_setopt(curl, CURLOPT_CAINFO, settings->ca) &&
                              !curl_easy_setopt(curl, CURLOPT_CAPATH, NULL)));
}

/* False without memory. */
static bool set_address(CURL *curl, struct arena *arena, const char *address)
{
    struct curl_slist rule = {
        arena_printf(arena, strchr(address, ':') ? "::[%s]:" : "::%s:", address), NULL};
    struct curl_slist *rules = rule.data ? arena_copy(arena, &rule, sizeof(rule)) : NULL;
    return rules && !curl_easy_setopt(curl, CURLOPT_CONNECT_TO, rules);
}

/* The list is in the arena, so it is not for curl_slist_free_all. False without memory. */
static bool set_headers(CURL *curl, struct transfer *transfer)
{
    struct curl_slist *headers = NULL;
    for (const char *const *line = transfer->call.headers; line && *line; line++) {
        struct curl_slist entry = {(char *)*line, headers};
        if (!(headers = arena_copy(&transfer->arena, &entry, sizeof(entry))))
            return false;
    }
    return !curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
}

/* False without memory. */
static bool set_form(CURL *curl, struct transfer *transfer)
{
    transfer->form = curl_mime_init(curl);
    for (size_t i = 0; i < transfer->call.part_count; i++) {
        const struct http_part *given = &transfer->call.parts[i];
        curl_mimepart *part = curl_mime_addpart(transfer->form);
        if (curl_mime_name(part, given->name) || curl_mime_filename(part, given->name) ||
            curl_mime_data(part, given->contents.data, given->contents.size))
            return false;
    }
    return !curl_easy_setopt(curl, CURLOPT_MIMEPOST, transfer->form);
}

static void set_body(CURL *curl, const struct http_call *call)
{
    struct stat file;
    curl_off_t size = (curl_off_t)call->body.size;
    if (call->body_file) {
        bool has_size = !fstat(fileno(call->body_file), &file) && S_ISREG(file.st_mode);
        size = has_size ? file.st_size - ftello(call->body_file) : -1;
        curl_easy_setopt(curl, CURLOPT_POST, 1L);
        curl_easy_setopt(curl, CURLOPT_READDATA, call->body_file);
    } else if (call->body.data) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call->body.data);
    }
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, size);
}

static struct error *begin(struct http_client *client, const struct http_call *call)
{
    CURL *curl = client->curl;
    struct transfer *transfer = &client->transfer;
    const char *address = client->settings.address;
    forget_transfer(client);
    transfer->call = *call;
    transfer->refusal.arena = &transfer->arena;

    set_connection(curl, &client->settings, call->url);
    set_body(curl, call);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(call->timeout / MILLISECOND));
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)(call->stall_timeout / SECOND));
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, call->stall_rate);
    curl_easy_setopt(curl, CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)call->reply_limit);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->failure);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, client);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, client);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, (long)!call->proceed);
    return set_identities(curl, &client->settings, call->url) && set_headers(curl, transfer) &&
                   (!address || set_address(curl, &transfer->arena, address)) &&
                   (!call->part_count || set_form(curl, transfer))
               ? NULL
               : error_no_memory();
}

static struct error *finish(struct http_client *client, CURLcode code, struct http_reply *reply)
{
    struct transfer *transfer = &client->transfer;
    const char *type = NULL;
    curl_easy_getinfo(client->curl, CURLINFO_CONTENT_TYPE, &type);
    struct text refusal = buffer_text(&transfer->refusal);
    *reply = (struct http_reply){.status = status_of(client),
                                 .content_type = type ? type : "",
                                 .redirect = transfer->redirect,
                                 .refusal = refusal.data ? refusal : TEXT("")};
    if (transfer->stopped)
        return error_copy(transfer->stopped);
    if (code == CURLE_OK || (reply->status >= 300 && code != CURLE_TOO_MANY_REDIRECTS))
        return NULL;
    if (code == CURLE_FILESIZE_EXCEEDED)
        return reply_too_large(transfer->call.reply_limit);
    reply->network_failure = curl_easy_strerror(code);
    return error_new(ERROR_UNAVAILABLE, "%s",
                     transfer->failure[0] ? transfer->failure : reply->network_failure);
}

struct error *http_client_call(struct http_client *client, const struct http_call *call,
                               struct http_reply *reply)
{
    *reply = (struct http_reply){0};
    struct error *err = begin(client, call);
    return err ? err : finish(client, curl_easy_perform(client->curl), reply);
}

static int on_socket(CURL *curl, curl_socket_t socket, int wanted, void *context, void *own)
{
    (void)curl, (void)own;
    const struct http_group *group = context;
    struct epoll_event event = {.events = (wanted & CURL_POLL_IN ? EPOLLIN : 0) |
                                          (wanted & CURL_POLL_OUT ? EPOLLOUT : 0),
                                .data.fd = socket};
    /* If this fails, the call runs into its time limit. An error would end every call. */
    if (wanted == CURL_POLL_REMOVE)
        epoll_ctl(group->sockets, EPOLL_CTL_DEL, socket, NULL);
    else if (epoll_ctl(group->sockets, EPOLL_CTL_ADD, socket, &event))
        epoll_ctl(group->sockets, EPOLL_CTL_MOD, socket, &event);
    return 0;
}

static int on_timer(CURLM *curl, long milliseconds, void *context)
{
    (void)curl;
    struct http_group *group = context;
    group->timer = milliseconds < 0 ? INT64_MAX : clock_monotonic() + milliseconds * MILLISECOND;
    return 0;
}

struct http_group *http_group_create(void)
{
    struct http_group *group = malloc(sizeof(*group));
    if (!group)
        return NULL;
    *group = (struct http_group){curl_multi_init(), epoll_create1(EPOLL_CLOEXEC), INT64_MAX};
    if (!group->curl || group->sockets < 0) {
        http_group_destroy(group);
        return NULL;
    }
    curl_multi_setopt(group->curl, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(group->curl, CURLMOPT_SOCKETDATA, group);
    curl_multi_setopt(group->curl, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(group->curl, CURLMOPT_TIMERDATA, group);
    return group;
}

void http_group_destroy(struct http_group *group)
{
    if (!group)
        return;
    curl_multi_cleanup(group->curl);
    close_descriptor(&group->sockets);
    free(group);
}

struct error *http_group_start(struct http_group *group, struct http_client *client,
                               const struct http_call *call)
{
    assert(!client->group);
    struct error *err = begin(client, call);
    if (err)
        return err;
    curl_easy_setopt(client->curl, CURLOPT_PRIVATE, client);
    if (curl_multi_add_handle(group->curl, client->curl))
        return error_no_memory();
    client->group = group;
    return NULL;
}

static void report_ended(struct http_group *group, http_done_fn *done)
{
    int left;
    for (const CURLMsg *message; (message = curl_multi_info_read(group->curl, &left));) {
        char *own = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &own);
        struct http_client *client = (struct http_client *)own;
        struct http_reply reply;
        struct error *err = finish(client, message->data.result, &reply);
        curl_multi_remove_handle(group->curl, client->curl);
        client->group = NULL;
        done(client->transfer.call.context, err, &reply);
    }
}

void http_group_run(struct http_group *group, int64_t timeout, http_done_fn *done)
{
    struct epoll_event events[64];
    int64_t wait = MIN(timeout, group->timer - clock_monotonic());
    int running, count = epoll_wait(group->sockets, events, ARRAY_SIZE(events),
                                    (int)((MAX(wait, 0) + MILLISECOND - 1) / MILLISECOND));
    for (int i = 0; i < count; i++) {
        uint32_t ready = events[i].events;
        int flags = (ready & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
                    (ready & EPOLLOUT ? CURL_CSELECT_OUT : 0);
        curl_multi_socket_action(group->curl, events[i].data.fd, flags, &running);
    }
    /* libcurl tells of its timer only when that changes, so one that fired early must stay set. */
    if (group->timer <= clock_monotonic()) {
        long milliseconds = -1;
        curl_multi_socket_action(group->curl, CURL_SOCKET_TIMEOUT, 0, &running);
        curl_multi_timeout(group->curl, &milliseconds);
        on_timer(group->curl, milliseconds, group);
    }
    report_ended(group, done);
}
