/* The calls that merge the selected stacks: into a flame graph, a diff of two, a pprof, a call
 * graph or a table of functions. */
#include "server/pyroscope/read/stacktraces.h"

#include "proto/pprof/pprof.h"
#include "proto/protobuf/wire.h"
#include "proto/schema/pprof.pb-c.h"
#include "query/export/export.h"
#include "server/api/api.h"
#include "server/pyroscope/handlers.h"
#include "server/pyroscope/read/dot.h"
#include "server/pyroscope/read/flame_graph.h"
#include "server/pyroscope/read/functions.h"
#include "server/pyroscope/read/trim.h"
#include "server/pyroscope/spelling.h"

#define DEFAULT_DOT_NODES 100

static struct error *read_ids(struct arena *arena, const char *what, size_t size,
                              const ProtobufCBinaryData *spelled, size_t count, text_vector *ids)
{
    for (size_t i = 0; i < count; i++) {
        struct text text = text_of_bytes(spelled[i]);
        char *id = arena_alloc(arena, size);
        if (!id || !vector_push(arena, ids, (struct text){id, size}))
            return arena_error(arena);
        if (!spelled_id(text, size, id))
            return error_new(ERROR_USAGE, "'%.*s' is not a %s id, which has %zu hexadecimal digits",
                             TEXT_ARGS(text_truncate(text, 64)), what, 2 * size);
    }
    return NULL;
}

static struct error *read_selector(struct arena *arena, const Pyroscope__StacktracesRequest *asked,
                                   struct selector *selector)
{
    struct error *err;
    struct selection *selection = &selector->options.selection;
    if ((err =
             selector_init_typed(selector, arena, text_of_bytes(asked->profile_typeid),
                                 text_of_bytes(asked->label_selector), asked->start, asked->end)) ||
        (err = read_ids(arena, "span", SPAN_ID_SIZE, asked->span_selector, asked->n_span_selector,
                        &selection->span_ids)) ||
        (err = read_ids(arena, "trace", TRACE_ID_SIZE, asked->trace_id_selector,
                        asked->n_trace_id_selector, &selection->trace_ids)) ||
        (err = read_ids(arena, "profile", PROFILE_ID_SIZE, asked->profile_id_selector,
                        asked->n_profile_id_selector, &selection->profile_ids)))
        return err;
    return selector_set_stacks(selector, asked->stack_trace_selector);
}

static bool mend(struct arena *arena, struct text *text)
{
    return text_is_clean(*text) || (*text = text_mend(arena, *text)).data;
}

/* Clients decode the pprof as part of the reply, and refuse it whole for one invalid string. */
static bool mend_strings(struct batch *batch)
{
    vector_each (string, &batch->strings)
        if (!mend(batch->arena, string))
            return false;
    vector_each (attribute, &batch->attributes)
        if (attribute->value.type == VALUE_STRING && !mend(batch->arena, &attribute->value.text))
            return false;
    return true;
}

/* Clients expect a single column, of the type that they asked for, also when nothing matched. */
static bool name_column(struct batch *batch, const struct type_id *id)
{
    if (batch->profiles.count && !id->kind)
        return true;
    struct value_kind column;
    if (!batch_intern(batch, id->labels[TYPE_SAMPLE_TYPE], &column.type) ||
        !batch_intern(batch, id->labels[TYPE_SAMPLE_UNIT], &column.unit) ||
        !vector_extend(batch->arena, &batch->profiles, 1))
        return false;
    vector_each (profile, &batch->profiles)
        profile->sample_type = column;
    return true;
}

struct pprof_reply {
    const struct type_id *type;
    struct pprof_encoder *encoder;
    struct buffer fields[16]; /* by number */
};

/* Turning a message into JSON needs the entries of a field to be adjacent, which the encoder does
 * not see to. So its output is filed by field, and joined at the end. */
static struct error *file_fields(struct pprof_reply *reply, struct text bytes)
{
    struct error *err = NULL;
    struct wire wire = {.rest = bytes};
    for (struct wire_field field; !err && wire_next(&wire, &field); bytes = wire.rest) {
        assert(field.number < ARRAY_SIZE(reply->fields));
        reply->fields[field.number].arena = reply->fields[0].arena;
        buffer_append(&reply->fields[field.number], bytes.data, bytes.size - wire.rest.size);
        err = buffer_error(&reply->fields[field.number]);
    }
    return err;
}

static struct error *join_fields(struct pprof_reply *reply, struct text *pprof)
{
    struct buffer *all = &reply->fields[0];
    for (struct buffer *field = all + 1; field < all + ARRAY_SIZE(reply->fields); field++) {
        buffer_append(all, field->data, field->size);
        arena_release(all->arena, field->data, field->capacity);
    }
    *pprof = buffer_text(all);
    return buffer_error(all);
}

static struct error *add_batch(void *context, struct batch *batch, bool is_last)
{
    struct pprof_reply *reply = context;
    if (!name_column(batch, reply->type) || !mend_strings(batch))
        return arena_error(batch->arena);
    vector_each (profile, &batch->profiles)
        profile->attributes.count = 0; /* one profile's comments do not describe the merge */
    struct text bytes = {0};
    struct error *err = pprof_encoder_add(reply->encoder, batch, is_last, batch->arena, &bytes);
    return err ? err : file_fields(reply, bytes);
}

static struct error *merge_pprof(struct request *request, const struct selector *selector,
                                 struct text *pprof)
{
    struct query query = request_query(request);
    struct pprof_reply reply = {.type = &selector->type, .fields[0].arena = request->arena};
    struct summary summary;
    struct error *err;
    if ((err = pprof_encoder_create(request->arena, &reply.encoder)) ||
        (err = query_merge(&query, &selector->options, add_batch, &reply, &summary)))
        return err;
    api_note_estimate(request, &summary);
    return join_fields(&reply, pprof);
}

/* The merge comes in pieces, so what needs all of its stacks at once reads it back. */
static struct error *read_back(struct request *request, struct text pprof, struct batch *batch)
{
    struct error *err = batch_init(batch, request->arena);
    return err ? err : pprof_decode(batch, pprof, SIZE_MAX, &(struct origin){0});
}

static struct error *trimmed_pprof(struct request *request, const struct selector *selector,
                                   const Pyroscope__StacktracesRequest *asked, struct text *pprof)
{
    const Pyroscope__GoPGO *pgo =
        asked->stack_trace_selector ? asked->stack_trace_selector->go_pgo : NULL;
    struct batch batch;
    struct error *err = merge_pprof(request, selector, pprof);
    if (err || (!pgo && asked->max_nodes < 1) || (err = read_back(request, *pprof, &batch)) ||
        !batch.profiles.count)
        return err;
    err = pgo ? trim_for_pgo(&batch, pgo->keep_locations, pgo->aggregate_callees)
              : trim_to_nodes(&batch, (size_t)asked->max_nodes);
    struct pprof_reply reply = {.fields[0].arena = request->arena};
    if (err || (err = pprof_encode(request->arena, &batch, pprof)) ||
        (err = file_fields(&reply, *pprof)))
        return err;
    return join_fields(&reply, pprof);
}

struct error *stacktraces_dot(struct request *request, const struct selector *selector,
                              int64_t max_nodes, struct text *dot)
{
    struct text pprof = {0};
    struct batch batch;
    struct error *err;
    *dot = TEXT("");
    if ((err = merge_pprof(request, selector, &pprof)) ||
        (err = read_back(request, pprof, &batch)) || !batch.profiles.count)
        return err;
    return dot_write(&batch, max_nodes > 0 ? (size_t)max_nodes : DEFAULT_DOT_NODES, dot);
}

static int64_t function_limit(const Pyroscope__StacktracesRequest *asked)
{
    const Pyroscope__FormatOptions *options = asked->format_options;
    return options && options->functions ? options->functions->limit : asked->max_nodes;
}

static struct error *reply_flame_graph(struct request *request, const struct selector *left,
                                       const struct selector *right, int64_t max_nodes)
{
    struct error *err;
    struct tree tree;
    Pyroscope__FlameGraph graph;
    if ((err = flame_graph_query(request, left, right, max_nodes, &tree)) ||
        (err = flame_graph_levels(request->arena, &tree, left, &graph)))
        return err;
    Pyroscope__StacktracesResponse reply = PYROSCOPE__STACKTRACES_RESPONSE__INIT;
    reply.flamegraph = &graph;
    return connect_reply(request, &reply.base);
}

static struct error *reply_stacktraces(struct request *request,
                                       const Pyroscope__StacktracesRequest *asked)
{
    struct selector selector;
    struct error *err = read_selector(request->arena, asked, &selector);
    if (err)
        return err;

    Pyroscope__StacktracesResponse reply = PYROSCOPE__STACKTRACES_RESPONSE__INIT;
    Pyroscope__Pprof pprof = PYROSCOPE__PPROF__INIT;
    struct tree tree;
    struct text packed;
    switch (asked->format) {
    case PYROSCOPE__PROFILE_FORMAT__PROFILE_FORMAT_UNSPECIFIED:
    case PYROSCOPE__PROFILE_FORMAT__PROFILE_FORMAT_FLAMEGRAPH:
        return reply_flame_graph(request, NULL, &selector, asked->max_nodes);
    case PYROSCOPE__PROFILE_FORMAT__PROFILE_FORMAT_TREE:
        if ((err = flame_graph_query(request, NULL, &selector, asked->max_nodes, &tree)) ||
            (err = flame_graph_pack(request->arena, &tree, &packed)))
            return err;
        reply.tree = bytes_of_text(packed);
        return connect_reply(request, &reply.base);
    case PYROSCOPE__PROFILE_FORMAT__PROFILE_FORMAT_PPROF:
        if ((err = trimmed_pprof(request, &selector, asked, &packed)))
            return err;
        pprof.profile = bytes_of_text(packed);
        reply.pprof = &pprof;
        return connect_reply(request, &reply.base);
    case PYROSCOPE__PROFILE_FORMAT__PROFILE_FORMAT_DOT:
        if ((err = stacktraces_dot(request, &selector, asked->max_nodes, &packed)))
            return err;
        reply.dot = bytes_of_text(packed);
        return connect_reply(request, &reply.base);
    case PYROSCOPE__PROFILE_FORMAT__PROFILE_FORMAT_FUNCTIONS:
        return functions_reply(request, &selector, function_limit(asked));
    default:
        return error_new(ERROR_UNSUPPORTED, "the formats served are flame graph, tree, DOT, pprof "
                                            "and, in JSON, functions");
    }
}

struct error *pyroscope_merge_stacktraces(struct request *request)
{
    Pyroscope__StacktracesRequest *asked;
    struct error *err =
        connect_read_query(request, &pyroscope__stacktraces_request__descriptor, &asked);
    return err ? err : reply_stacktraces(request, asked);
}

struct error *pyroscope_merge_span_profile(struct request *request)
{
    Pyroscope__SpanProfileRequest *asked;
    struct error *err =
        connect_read_query(request, &pyroscope__span_profile_request__descriptor, &asked);
    if (err)
        return err;
    if ((unsigned)asked->format > PYROSCOPE__PROFILE_FORMAT__PROFILE_FORMAT_TREE)
        return error_new(ERROR_UNSUPPORTED, "this call's formats are flame graph and tree");
    return reply_stacktraces(request, &(Pyroscope__StacktracesRequest){
                                          .profile_typeid = asked->profile_typeid,
                                          .label_selector = asked->label_selector,
                                          .start = asked->start,
                                          .end = asked->end,
                                          .max_nodes = asked->max_nodes,
                                          .format = asked->format,
                                          .n_span_selector = asked->n_span_selector,
                                          .span_selector = asked->span_selector,
                                      });
}

struct error *pyroscope_merge_profile(struct request *request)
{
    Pyroscope__MergeProfileRequest *asked;
    struct error *err =
        connect_read_query(request, &pyroscope__merge_profile_request__descriptor, &asked);
    if (err)
        return err;
    Pyroscope__StacktracesRequest stacktraces = {
        .profile_typeid = asked->profile_typeid,
        .label_selector = asked->label_selector,
        .start = asked->start,
        .end = asked->end,
        .max_nodes = asked->max_nodes,
        .stack_trace_selector = asked->stack_trace_selector,
        .n_profile_id_selector = asked->n_profile_id_selector,
        .profile_id_selector = asked->profile_id_selector,
        .n_trace_id_selector = asked->n_trace_id_selector,
        .trace_id_selector = asked->trace_id_selector,
    };
    struct selector selector;
    struct text pprof = {0};
    if ((err = read_selector(request->arena, &stacktraces, &selector)) ||
        (err = trimmed_pprof(request, &selector, &stacktraces, &pprof)))
        return err;
    connect_reply_packed(request, &pprof__profile__descriptor, pprof);
    return NULL;
}

struct error *pyroscope_diff(struct request *request)
{
    Pyroscope__DiffRequest *asked;
    struct error *err = connect_read_query(request, &pyroscope__diff_request__descriptor, &asked);
    if (err)
        return err;
    if (!asked->left || !asked->right)
        return error_new(ERROR_USAGE, "a diff needs a left and a right side");
    struct selector left, right;
    if ((err = error_wrap(read_selector(request->arena, asked->left, &left), "left")) ||
        (err = error_wrap(read_selector(request->arena, asked->right, &right), "right")))
        return err;
    if ((err = selector_check_sides(&left, &right)))
        return err;

    /* A side's own format counts only as one of the drafts of function tables has it. */
    if (asked->format == PYROSCOPE__PROFILE_FORMAT__PROFILE_FORMAT_FUNCTIONS)
        return functions_reply_diff(request, &left, &right, asked->max_nodes, DIFF_TABLE_JOINED);
    if (asked->left->format == PYROSCOPE__PROFILE_FORMAT__PROFILE_FORMAT_FUNCTIONS)
        return functions_reply_diff(request, &left, &right, function_limit(asked->left),
                                    DIFF_TABLE_PAIRED);
    if ((unsigned)asked->format > PYROSCOPE__PROFILE_FORMAT__PROFILE_FORMAT_FLAMEGRAPH ||
        (unsigned)asked->left->format > PYROSCOPE__PROFILE_FORMAT__PROFILE_FORMAT_PPROF ||
        (!connect_is_json(request) && asked->base.n_unknown_fields))
        return error_new(ERROR_UNSUPPORTED,
                         "a diff's formats are flame graph and, in JSON, functions");
    return reply_flame_graph(request, &left, &right,
                             MAX(asked->left->max_nodes, asked->right->max_nodes));
}
