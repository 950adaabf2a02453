// Stand-ins for C library functions: allocations that fail, a full disk and a shifted clock.
#include "control.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);

// The program itself comes first. gRPC and libuv are left out: in places they abort without memory.
static const char *const affected_libraries[] = {
    "libsqlite3", "libprotobuf-c", "libzstd", "libdeflate", "libz.", "liblz4", "libyajl",
};
static struct code {
    uintptr_t start, size;
} affected[16];
static size_t affected_count;

static int note_code(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    bool wanted = affected_count == 0;
    for (size_t i = 0; i < sizeof affected_libraries / sizeof *affected_libraries; i++)
        wanted |= strstr(object->dlpi_name, affected_libraries[i]) != NULL;
    for (int i = 0; wanted && i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            affected[affected_count++] =
                (struct code){object->dlpi_addr + segment->p_vaddr, segment->p_memsz};
    }
    return 0;
}

__attribute__((constructor)) static void find_code(void)
{
    dl_iterate_phdr(note_code, NULL);
}

static bool lies_in(const struct code *code, void *address)
{
    return (uintptr_t)address - code->start < code->size;
}

static bool allocation_fails(void *caller)
{
    for (size_t i = 0; i < affected_count; i++) {
        if (lies_in(&affected[i], caller) && should_fail(OPERATION_ALLOCATION)) {
            errno = ENOMEM;
            return true;
        }
    }
    return false;
}

#define CALLER __builtin_return_address(0)

void *malloc(size_t size)
{
    return allocation_fails(CALLER) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return allocation_fails(CALLER) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    return allocation_fails(CALLER) ? NULL : __libc_realloc(memory, size);
}

int vasprintf(char **text, const char *format, va_list arguments)
{
    __typeof__(vasprintf) *real = dlsym(RTLD_NEXT, "vasprintf");
    return allocation_fails(CALLER) ? -1 : real(text, format, arguments);
}

void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    if (flags & MAP_ANONYMOUS && allocation_fails(CALLER))
        return MAP_FAILED;
    return (void *)syscall(SYS_mmap, address, size, protection, flags, file, offset);
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    int status = (int)syscall(SYS_clock_gettime, clock, now);
    if ((clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && lies_in(&affected[0], CALLER))
        now->tv_sec += control->time_passed + (clock == CLOCK_REALTIME ? control->clock_shift : 0);
    return status;
}

static int report_free_bytes(int status, struct statvfs *disk)
{
    if (status == 0 && control->free_bytes)
        disk->f_bavail = disk->f_bfree = (fsblkcnt_t)control->free_bytes / disk->f_frsize;
    return status;
}

int statvfs(const char *path, struct statvfs *disk)
{
    __typeof__(statvfs) *real = dlsym(RTLD_NEXT, "statvfs");
    return report_free_bytes(real(path, disk), disk);
}

int fstatvfs(int file, struct statvfs *disk)
{
    __typeof__(fstatvfs) *real = dlsym(RTLD_NEXT, "fstatvfs");
    return report_free_bytes(real(file, disk), disk);
}
