/* Preloaded into a program: samples its stacks, prints them, and waits to be ended. */
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    SAMPLES = 2000,
    DEPTH = 48,
    OWN_FRAMES = 2, /* the handler, and the signal's trampoline */
};

static void *stacks[SAMPLES][DEPTH];
static int depths[SAMPLES], taken;

static void arm(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {.tv_usec = 150}}, NULL);
}

/* The programs make no use of stdio, so it is safe here. */
static void report(void)
{
    static char buffer[BUFSIZ];
    setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
    for (int i = 0; i < SAMPLES; i++) {
        printf("stack");
        for (int k = OWN_FRAMES; k < depths[i]; k++)
            printf(" %p", stacks[i][k]);
        printf("\n");
    }
    printf("end\n");
    fflush(stdout);
    for (;;) /* while the test reads the mappings */
        pause();
}

static void sample(int number)
{
    (void)number;
    depths[taken] = backtrace(stacks[taken], DEPTH);
    if (++taken == SAMPLES)
        report();
    arm();
}

__attribute__((constructor)) static void begin(void)
{
    backtrace(stacks[0], DEPTH); /* loads the unwinder, which a handler may not do */
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = sample, .sa_flags = SA_RESTART}, NULL);
    arm();
}
