/* Whether a caller may do what it asks for, on either port. */
#pragma once

#include "control/tokens.h"

/* Whether a header of this name shows that a proxy forwarded the request. Its caller may then be
 * anywhere, although the connection comes from this machine. */
bool header_shows_proxy(struct text name);
/* Whether --allow-host names the host of this HOST or HOST:PORT, which also shows a proxy. */
bool host_is_of_proxy(const struct options *options, struct text authority);

/* The rights that an Authorization header gives: a bearer token, or one as a Basic password. */
unsigned tokens_rights(const struct tokens *tokens, struct text authorization);
/* NULL if either the port or the token gives the right. */
MUST_CHECK struct error *rights_check(enum access access, unsigned of_port, unsigned of_token,
                                      bool has_authorization);
