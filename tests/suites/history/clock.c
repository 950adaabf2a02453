/* Preloaded into the server, it puts the clocks forward by the nanoseconds in the file that
 * $CLOCK_OFFSET names. Only the program's own code sees that: its libraries hand the times that
 * they read back to the kernel, as deadlines. */
#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SECOND 1000000000

static _Atomic int64_t *offset;
static uintptr_t program_start, program_end;

/* The program comes first. */
static int find_program(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size, (void)context;
    program_start = object->dlpi_addr;
    for (const ElfW(Phdr) *at = object->dlpi_phdr; at < object->dlpi_phdr + object->dlpi_phnum;
         at++)
        if (at->p_type == PT_LOAD)
            program_end = object->dlpi_addr + at->p_vaddr + at->p_memsz;
    return 1;
}

__attribute__((constructor)) static void start(void)
{
    const char *path = getenv("CLOCK_OFFSET");
    int descriptor = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    offset = mmap(NULL, sizeof(*offset), PROT_READ, MAP_SHARED, descriptor, 0);
    if (offset == MAP_FAILED)
        abort();
    close(descriptor);
    dl_iterate_phdr(find_program, NULL);
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    int status = (int)syscall(SYS_clock_gettime, clock, time);
    uintptr_t caller = (uintptr_t)__builtin_return_address(0);
    if (!status && caller >= program_start && caller < program_end &&
        (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC)) {
        int64_t now = time->tv_sec * SECOND + time->tv_nsec + *offset;
        *time = (struct timespec){now / SECOND, now % SECOND};
    }
    return status;
}
