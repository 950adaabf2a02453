/* What tells an operator how to reach the server: its tokens, and the Collector's settings. */
#include "control/tokens.h"

#include <limits.h>
#include <unistd.h>

static void write_token(const char *token, struct sink *sink)
{
    /* In YAML's single quotes, and past the Collector's expansion of $. */
    for (; *token; token++)
        sink_printf(sink, strchr("'$", *token) ? "%1$c%1$c" : "%1$c", *token);
}

void write_collector_settings(const struct tokens *tokens, const struct endpoints *endpoints,
                              bool shows_token, struct sink *sink)
{
    const struct endpoint *grpc = &endpoints->grpc;
    char host[HOST_NAME_MAX + 1] = "";
    sink_string(sink, "Settings for a Collector, run with --feature-gates=service.profilesSupport:"
                      "\n\nexporters:\n  otlp_grpc/profstore:\n");
    if (grpc->is_wildcard && !gethostname(host, sizeof(host) - 1))
        sink_printf(sink, "    endpoint: %s:%u\n", host, endpoint_port(grpc));
    else
        sink_printf(sink, grpc->text[0] == '[' ? "    endpoint: '%s'\n" : "    endpoint: %s\n",
                    grpc->text);

    sink_string(sink, "    tls:\n");
    if (!endpoints->has_tls)
        sink_string(sink, "      insecure: true\n");
    else
        sink_string(sink, "      ca_file: ca.pem # the authority that signed --tls-cert\n");
    if (endpoints->needs_client_certificate)
        sink_string(sink, "      cert_file: client.pem\n      key_file: client.key\n");

    if (shows_token) {
        sink_string(sink, "    headers:\n      authorization: 'Bearer ");
        write_token(tokens->values[ACCESS_SEND], sink);
        sink_string(sink, "'\n");
    } else if (!(rights_without_token(tokens, endpoints, grpc->is_loopback) & RIGHT(ACCESS_SEND))) {
        sink_string(sink,
                    "    headers:\n      authorization: Bearer TOKEN # from: profstore token\n");
    }
    sink_string(sink, "service:\n  pipelines:\n    profiles:\n      receivers: [otlp]\n"
                      "      exporters: [otlp_grpc/profstore]\n");
}

struct error *tokens_write(const struct tokens *tokens, const struct endpoints *endpoints,
                           const char *only, enum table_format format, struct sink *sink)
{
    if (only) {
        for (enum access access = ACCESS_SEND; access < ACCESS_COUNT; access++) {
            if (!strcmp(only, access_name(access))) {
                sink_printf(sink, "%s\n", tokens->values[access]);
                return NULL;
            }
        }
        return error_new(ERROR_USAGE, "the tokens are send, read and admin");
    }

    SCOPED(table_deinit) struct table table;
    table_init(&table, sink, format);
    table_column(&table, "access"), table_column(&table, "token");
    for (enum access access = ACCESS_SEND; access < ACCESS_COUNT; access++)
        table_string(&table, access_name(access)), table_string(&table, tokens->values[access]);
    table_finish(&table);
    if (format == TABLE_ALIGNED) {
        sink_string(sink, "\n");
        write_collector_settings(tokens, endpoints, true, sink);
    }
    return NULL;
}
