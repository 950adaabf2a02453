/* What the fuzz targets share. A target defines `fuzz`, and asserts what must hold of a result. */
#pragma once

#include "proto/builder/builder.h"

#define FUZZ_LIMIT MIB

/* Runs once with enough memory, and once with too little, so that failures are reached too. */
MUST_CHECK struct error *fuzz(struct arena *arena, struct text input);

/* Every index must be valid, and each encoder's output must decode to the same again. */
MUST_CHECK struct error *fuzz_check_batch(const struct batch *batch);

/* Decodes the input into a new builder, and checks its batch. */
MUST_CHECK struct error *fuzz_builder(struct arena *arena, struct text input,
                                      struct error *(*decode)(struct builder *builder,
                                                              struct text input));

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
