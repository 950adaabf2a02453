/* OTLP/HTTP. The Profstore- headers are for `profstore import`; other senders need none of them. */
#pragma once

#define OTLP_HTTP_PATH "/v1development/profiles"

/* In a request: what the profiles were before they became OTLP, as revision_name gives it. */
#define REVISION_HEADER "Profstore-Revision"
/* In a reply: how many profiles were new, and how many had been stored before. */
#define STORED_HEADER "Profstore-Stored"
#define DUPLICATES_HEADER "Profstore-Duplicates"
