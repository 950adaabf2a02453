/* Files of requests, each behind a 4-byte big-endian length. The path "-" is a standard stream. */
#pragma once

#include "base/buffer.h"

#include <stdio.h>

FILE *frames_open(const char *path);
FILE *frames_create(const char *path);
/* Fails if anything could not be written. */
void frames_close(FILE *file);

/* Replaces the contents of `request`. False at the end of the file. */
bool frames_read(FILE *file, struct buffer *request);
void frames_write(FILE *file, struct text request);
