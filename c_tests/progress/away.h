// Progress is tested by order: a rank stays out of MPI until a file says that its peer has finished.
#ifndef AWAY_H
#define AWAY_H

#include <fcntl.h>

#include "check.h"

static inline void tell(const char *what, int number) {
    char name[64];
    snprintf(name, sizeof name, "%s.%d", what, number);
    CHECK(close(open(name, O_CREAT | O_WRONLY, 0600)) == 0);
}

// Makes no MPI call.
static inline void stay_away_until(const char *what, int number) {
    char name[64];
    snprintf(name, sizeof name, "%s.%d", what, number);
    while (access(name, F_OK) != 0) usleep(500);
}

// Makes no MPI call. Looking at a buffer in flight is not allowed to programs, but it shows that the bytes have moved.
static inline void stay_away_until_filled(const void *buffer, size_t bytes, int seed) {
    while (first_unfilled(buffer, bytes, seed) < bytes) usleep(500);
}

#endif
