#include "control.h"

#include <execinfo.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

// Other libraries allocate before the panel is mapped.
static struct control idle;
struct control *control = &idle;

__attribute__((constructor)) static void map_control(void)
{
    const char *path = getenv("FAULTS_CONTROL");
    if (!path)
        abort();
    int file = open(path, O_RDWR);
    void *mapped = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapped == MAP_FAILED)
        abort();
    close(file);
    control = mapped;
}

static void print_stack(int number)
{
    void *frames[32];
    backtrace_symbols_fd(frames, backtrace(frames, 32), STDERR_FILENO);
    raise(number);
}

// A crash then says where it was, in offsets for addr2line.
__attribute__((constructor)) static void catch_crashes(void)
{
    struct sigaction action = {.sa_handler = print_stack, .sa_flags = SA_RESETHAND};
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGABRT, &action, NULL);
}

bool should_fail(enum operation operation)
{
    control->seen[operation]++;
    int64_t left = control->countdown[operation];
    do {
        if (left == 0)
            return false;
    } while (!(left == 1 && control->lasting) &&
             !atomic_compare_exchange_weak(&control->countdown[operation], &left, left - 1));
    if (left > 1)
        return false;
    if (control->fatal)
        raise(SIGKILL);
    control->failures++;
    return true;
}
