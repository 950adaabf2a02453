#include "storage/sqlite/files.h"

#include <endian.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* The write version in the header of a database in WAL mode. */
#define WAL_VERSION 2

struct header {
    char magic[16], page_size[2], write_version, unused[5];
    uint32_t change_counter;
};

/* Only the header changes, which is one sector. A journal that a crash left would keep readers out
 * until the next writer came. */
static struct error *enter_wal_mode(struct database *db)
{
    int64_t is_wal;
    struct error *err =
        database_integer(db, &is_wal, "SELECT journal_mode = 'wal' FROM pragma_journal_mode", "");
    if (!err && !is_wal)
        err = database_script(db, "PRAGMA journal_mode = MEMORY; PRAGMA journal_mode = WAL");
    if (err && sqlite3_errcode(db->connection) == SQLITE_BUSY)
        return error_wrap(err, "another program has been reading it for a long time; try again "
                               "when that has ended");
    /* Its transaction also opens the WAL. */
    return err ? err : database_prepare_rollback(db);
}

struct error *files_init(struct files *files, struct database *db, int descriptor)
{
    struct error *err = enter_wal_mode(db);
    if (err)
        return err;
    *files = (struct files){.descriptor = descriptor};
    const char *path = sqlite3_db_filename(db->connection, "main");
    files->held[FILE_MAIN].path = path;
    files->held[FILE_WAL].path = sqlite3_filename_wal(path);
    if (!(files->held[FILE_WAL_INDEX].path = arena_printf(&db->arena, "%s-shm", path)))
        return error_no_memory();
    for (enum database_file i = 0; i < FILE_COUNT; i++) {
        struct stat file;
        if (i == FILE_MAIN ? fstat(descriptor, &file) : stat(files->held[i].path, &file))
            return error_from_errno("cannot find %s", files->held[i].path);
        files->held[i].device = file.st_dev;
        files->held[i].inode = file.st_ino;
    }
    files->db = db;
    return files_verify(files);
}

/* What became of the file at its path, or NULL if it is still there. */
static const char *fate_of(const struct files *files, enum database_file which)
{
    struct stat file;
    if (stat(files->held[which].path, &file))
        return errno == ENOENT || errno == ENOTDIR ? "removed" : NULL;
    return file.st_dev == files->held[which].device && file.st_ino == files->held[which].inode
               ? NULL
               : "replaced";
}

/* A copy over the file keeps its inode. A backup or a stopped store is not in WAL mode, and an
 * earlier copy of this one has a lower counter. */
static bool was_overwritten(struct files *files)
{
    struct header header = {0};
    if (pread(files->descriptor, &header, sizeof(header), 0) < 0)
        return false;
    uint32_t before = files->change_counter;
    files->change_counter = be32toh(header.change_counter);
    return header.write_version != WAL_VERSION || files->change_counter < before;
}

/* SQLite would apply a WAL that it finds to whatever file has the database's name. */
static void set_wal_aside(const struct files *files)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    const char *wal = files->held[FILE_WAL].path;
    const char *aside = arena_printf(&arena, "%s.orphaned", wal);
    if (aside && !fate_of(files, FILE_WAL))
        rename(wal, aside);
    if (!fate_of(files, FILE_WAL_INDEX))
        unlink(files->held[FILE_WAL_INDEX].path);
}

/* Moves what the WAL holds into the main file that it belongs to, wherever that now is. */
static void rescue_wal(struct files *files, bool is_overwritten)
{
    sqlite3 *connection = files->db->connection;
    if (is_overwritten ||
        (sqlite3_wal_checkpoint_v2(connection, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL) &&
         fate_of(files, FILE_MAIN)))
        set_wal_aside(files);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, is_overwritten, NULL);
}

static void look_for_loss(struct files *files)
{
    bool is_overwritten = was_overwritten(files);
    for (enum database_file i = 0; i < FILE_COUNT && !files->loss; i++) {
        const char *fate = is_overwritten ? "overwritten" : fate_of(files, i);
        if (!fate)
            continue;
        files->loss = error_new(ERROR_UNAVAILABLE,
                                "%s was %s while in use, so nothing more can be stored; restart "
                                "profstore",
                                files->held[i].path, fate);
        rescue_wal(files, is_overwritten);
    }
}

struct error *files_verify(struct files *files)
{
    if (!files->loss)
        look_for_loss(files);
    return files->loss ? error_copy(files->loss) : NULL;
}

void files_deinit(struct files *files)
{
    if (!files->db)
        return;
    struct error *err = files_verify(files);
    sqlite3_busy_timeout(files->db->connection, 0);
    if (!err)
        err = database_script(files->db, "PRAGMA journal_mode = MEMORY");
    error_destroy(err);
    error_destroy(files->loss);
    *files = (struct files){0};
}
