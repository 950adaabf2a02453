#include "bench/common/tool.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_FLAGS 32

static _Noreturn void leave(int status, const char *format, va_list arguments)
{
    fputs("profstore-bench: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    _Exit(status);
}

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    leave(1, format, arguments);
}

void fail_usage(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    leave(2, format, arguments);
}

static void print_help(const char *usage, const struct flag *flags)
{
    printf("Usage: profstore-bench %s\n\n", usage);
    for (const struct flag *flag = flags; flag->name; flag++) {
        printf("  --%-14s%s", flag->name, flag->help);
        if (flag->text && *flag->text)
            printf(" (default: %s)", *flag->text);
        if (flag->whole && *flag->whole)
            printf(" (default: %" PRIu64 ")", *flag->whole);
        if (flag->number && *flag->number)
            printf(" (default: %g)", *flag->number);
        putchar('\n');
    }
}

static void set_flag(const struct flag *flag, const char *value)
{
    if (flag->on) {
        *flag->on = true;
    } else if (flag->text) {
        *flag->text = value;
    } else {
        char *end;
        double number = strtod(value, &end);
        if (!isdigit((unsigned char)*value) || *end || number > UINT32_MAX ||
            (flag->whole && number != floor(number)))
            fail_usage("--%s takes a %snumber from 0 to %" PRIu32 ", not \"%s\"", flag->name,
                       flag->whole ? "whole " : "", UINT32_MAX, value);
        if (flag->whole)
            *flag->whole = (uint64_t)number;
        else
            *flag->number = number;
    }
}

const char *flags_parse(int argc, char **argv, const char *usage, const struct flag *flags,
                        bool takes_file)
{
    struct option options[MAX_FLAGS + 2] = {0};
    int count = 0;
    for (; flags[count].name; count++) {
        assert(count < MAX_FLAGS);
        options[count] = (struct option){flags[count].name, !flags[count].on, NULL, count};
    }
    options[count] = (struct option){"help", no_argument, NULL, count};

    for (int found; (found = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (found == '?')
            fail_usage("see `profstore-bench %s --help`", argv[0]);
        if (found == count) {
            print_help(usage, flags);
            exit(0);
        }
        set_flag(&flags[found], optarg);
    }
    if (argc - optind != takes_file)
        fail_usage("%s takes %s file; see its --help", argv[0], takes_file ? "one" : "no");
    return argv[optind];
}
