#include "server/http/exchange.h"

#include <strings.h>

static const char *find(const field_vector *fields, const char *name,
                        int (*compare)(const char *, const char *))
{
    vector_each (field, fields)
        if (!compare(field->name.data, name))
            return field->value.data;
    return NULL;
}

const char *request_header(const struct request *request, const char *name)
{
    return find(&request->headers, name, strcasecmp);
}

const char *request_parameter(const struct request *request, const char *name)
{
    return find(&request->parameters, name, strcmp);
}

bool request_has_type(const struct request *request, const char *type)
{
    struct text header = text_of(request_header(request, "Content-Type"));
    return text_is_caseless(text_trim(text_cut(&header, ';')), type);
}

struct error *request_options(struct request *request, const struct option_set *accepted,
                              struct options *options)
{
    struct error *err;
    *options = options_in(request->arena, accepted);
    vector_each (parameter, &request->parameters)
        if ((err = options_set(options, parameter->name, parameter->value)))
            return err;
    return NULL;
}

struct error *request_reader(struct request *request, struct reader **reader)
{
    struct exchange *exchange = CONTAINER_OF(request, struct exchange, request);
    struct error *err =
        exchange->reader ? NULL : readers_take(exchange->http->setup.readers, &exchange->reader);
    *reader = exchange->reader;
    return err;
}
