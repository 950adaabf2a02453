#include "symbols/source/git.h"

#include "symbols/source/finder.h"

#include <git2.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>

static void start_library(void)
{
    git_libgit2_init();
    /* The server's user seldom owns the repositories that the operator names. */
    git_libgit2_opts(GIT_OPT_SET_OWNER_VALIDATION, 0);
}

struct checkout {
    git_repository *repository;
    git_object *tree, *file;
};

static void checkout_deinit(struct checkout *checkout)
{
    git_object_free(checkout->file);
    git_object_free(checkout->tree);
    git_repository_free(checkout->repository);
}

/* A hash, a tag or a branch. Git's other spellings can search all of history. */
static bool is_plain_revision(struct text revision)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/+";
    for (size_t i = 0; i < revision.size; i++)
        if (!memchr(allowed, revision.data[i], sizeof(allowed) - 1))
            return false;
    return revision.size && revision.size < NAME_MAX;
}

static int offer_entry(const char *folder, const git_tree_entry *entry, void *match)
{
    const char *name = git_tree_entry_name(entry);
    git_filemode_t mode = git_tree_entry_filemode(entry);
    if (name[0] == '.')
        return 1; /* skips what is below it */
    if (mode != GIT_FILEMODE_BLOB && mode != GIT_FILEMODE_BLOB_EXECUTABLE)
        return 0;
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s%s", folder, name);
    return path_match_offer(match, text_of(path)) ? 0 : -1;
}

static struct error *failure(const char *folder)
{
    const git_error *error = git_error_last();
    return error_new(ERROR_FAILED, "cannot read the repository %s: %s", folder,
                     error ? error->message : "no memory");
}

struct error *source_git_read(const char *folder, struct text revision, struct path_match *match,
                              struct text *contents)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    *contents = (struct text){0};
    SCOPED(checkout_deinit) struct checkout checkout = {0};
    char tree_name[NAME_MAX + 16];
    snprintf(tree_name, sizeof(tree_name), "%.*s^{tree}", TEXT_ARGS(revision));
    if (!is_plain_revision(revision) ||
        git_repository_open_ext(&checkout.repository, folder, GIT_REPOSITORY_OPEN_NO_SEARCH,
                                NULL) ||
        git_revparse_single(&checkout.tree, checkout.repository, tree_name))
        return error_new(ERROR_NOT_FOUND, "no such revision");

    if (git_tree_walk((git_tree *)checkout.tree, GIT_TREEWALK_PRE, offer_entry, match))
        return failure(folder);
    if (!match->best.size || match->rival.size)
        return NULL;
    if (git_object_lookup_bypath(&checkout.file, checkout.tree, match->best.data, GIT_OBJECT_BLOB))
        return failure(folder);
    const git_blob *blob = (git_blob *)checkout.file;
    if (git_blob_rawsize(blob) > SOURCE_MAX_SIZE)
        return error_new(ERROR_TOO_LARGE, "%s is too large to show", match->best.data);
    *contents =
        text_copy(match->arena, (struct text){git_blob_rawcontent(blob), git_blob_rawsize(blob)});
    return contents->data ? NULL : arena_error(match->arena);
}
