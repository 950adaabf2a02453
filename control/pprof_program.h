/* A program that serves its profiles under /debug/pprof, as Go's net/http/pprof does. The scraper
 * and `import URL` name its profiles in the same way. */
#pragma once

#include "config/options.h"
#include "model/label.h"
#include "net/http_client.h"
#include "net/url.h"

#define PPROF_PATH "/debug/pprof"

struct pprof_program {
    struct url url;      /* its path is what precedes PPROF_PATH, and may be empty */
    const char *address; /* of this program, if the host stands for several; or NULL */
    const char *service; /* NULL stands for HOST:PORT */
};

/* Takes the program's root, or any URL under its PPROF_PATH. Without a scheme, it is http. */
MUST_CHECK struct error *pprof_program_parse(struct arena *arena, const char *text,
                                             struct pprof_program *program);

/* These return NULL on failure. */
/* HOST:PORT and the path, with the address in place of the host: it tells programs apart. */
const char *pprof_program_instance(struct arena *arena, const struct pprof_program *program);
/* Of PPROF_PATH/`name`, with the credentials. */
const char *pprof_program_url(struct arena *arena, const struct pprof_program *program,
                              const char *name);

/* The attributes of its resource, from service.name on, and then `more`, which win. It does not
 * copy their text. */
MUST_CHECK struct error *pprof_program_labels(struct arena *arena,
                                              const struct pprof_program *program,
                                              struct labels more, struct labels *labels);

/* From --scrape-ca and the like. */
struct http_settings pprof_http_settings(const struct options *options);
/* For a reply whose status is not 2xx. */
MUST_CHECK struct error *pprof_refusal(const struct http_reply *reply);
