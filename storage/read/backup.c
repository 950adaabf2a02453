#include "storage/read/reader.h"

#include "base/file.h"
#include "storage/sqlite/database.h"

static struct error *copy(void *reader, const char *destination)
{
    reader_end(reader);
    return database_run(reader_database(reader), "VACUUM INTO ?", "t", text_of(destination));
}

struct error *reader_backup(struct reader *reader, const char *destination)
{
    return error_wrap(file_create_whole(destination, copy, reader), "%s", destination);
}
