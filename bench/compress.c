#include "bench/common/encoding.h"
#include "bench/common/frames.h"
#include "bench/common/tool.h"

int compress_main(int argc, char **argv)
{
    const char *encoding_name = "gzip", *output = "-";
    const struct flag flags[] = {
        {"encoding", ENCODING_NAMES, .text = &encoding_name},
        {"output", "the file to write", .text = &output},
        {0},
    };
    const char *input = flags_parse(argc, argv, "compress [FLAG...] FILE", flags, true);
    const struct encoding *encoding = encoding_find(encoding_name);

    SCOPED(arena_deinit) struct arena arena = {0};
    struct buffer plain = {.arena = &arena}, compressed = {.arena = &arena};
    FILE *in = frames_open(input), *out = frames_create(output);
    while (frames_read(in, &plain))
        frames_write(out, encoding_apply(encoding, buffer_text(&plain), &compressed));
    frames_close(in);
    frames_close(out);
    return 0;
}
