#include "control/status_codes.h"

#include <grpc/status.h>

static const struct {
    int http, grpc;
} statuses[] = {
    [ERROR_INVALID] = {400, GRPC_STATUS_INVALID_ARGUMENT},
    [ERROR_USAGE] = {400, GRPC_STATUS_INVALID_ARGUMENT},
    [ERROR_TOO_LARGE] = {413, GRPC_STATUS_RESOURCE_EXHAUSTED},
    [ERROR_UNSUPPORTED] = {415, GRPC_STATUS_UNIMPLEMENTED},
    [ERROR_NOT_FOUND] = {404, GRPC_STATUS_NOT_FOUND},
    [ERROR_UNAUTHENTICATED] = {401, GRPC_STATUS_UNAUTHENTICATED},
    [ERROR_FORBIDDEN] = {403, GRPC_STATUS_PERMISSION_DENIED},
    [ERROR_UNAVAILABLE] = {503, GRPC_STATUS_UNAVAILABLE},
    [ERROR_BUSY] = {503, GRPC_STATUS_UNAVAILABLE},
    [ERROR_CANCELLED] = {504, GRPC_STATUS_DEADLINE_EXCEEDED},
    [ERROR_FAILED] = {500, GRPC_STATUS_INTERNAL},
};

int http_status_of(enum error_code code)
{
    return statuses[code].http;
}

int grpc_status_of(enum error_code code)
{
    return statuses[code].grpc;
}

enum error_code error_code_of(int http_status)
{
    for (enum error_code code = 0; code < ARRAY_SIZE(statuses); code++)
        if (statuses[code].http == http_status)
            return code;
    return ERROR_FAILED;
}

int64_t retry_delay_of(enum error_code code)
{
    return statuses[code].grpc == GRPC_STATUS_UNAVAILABLE ? SECOND : 0;
}
