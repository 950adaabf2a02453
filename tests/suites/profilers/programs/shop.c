/* Spends CPU time in two functions and in the kernel, on two threads, and takes page faults. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static volatile long sink;

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((noinline)) static void hot(void)
{
    for (long i = 0; i < 1000000; i++)
        sink += i;
}

static void *read_noise(void *memory)
{
    prctl(PR_SET_NAME, "noise: reader 7");
    int noise = open("/dev/urandom", O_RDONLY);
    while (cpu_seconds() < 0.1)
        sink += read(noise, memory, 1 << 20);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, read_noise, malloc(1 << 20));
    while (cpu_seconds() < 0.3)
        hot();
    return pthread_join(thread, NULL);
}
