/* Whether a caller may do what it asks for, on either port. */
#pragma once

#include "control/tokens.h"

/* The rights that an Authorization header gives: a bearer token, or one as a Basic password. */
unsigned tokens_rights(const struct tokens *tokens, struct text authorization);
/* NULL if either the port or the token gives the right. */
MUST_CHECK struct error *rights_check(enum access access, unsigned of_port, unsigned of_token,
                                      bool has_authorization);
