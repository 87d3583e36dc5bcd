// What the process uses, as the kernel counts it.
#ifndef USAGE_H
#define USAGE_H

#include "check.h"

// A field of /proc/self/status, such as "VmRSS:".
static inline long kib(const char *field) {
    char line[200];
    long value = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (strstr(line, field) == line) value = atol(line + strlen(field));
    fclose(status);
    return value;
}

static inline int mappings(void) {
    int lines = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int letter; (letter = getc(maps)) != EOF;) lines += letter == '\n';
    fclose(maps);
    return lines;
}

#endif
