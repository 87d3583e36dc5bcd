// Runs a collective in whichever of its three forms `form` names.
#ifndef FORMS_H
#define FORMS_H

#include "chapter.h"

static enum { BLOCKING, NONBLOCKING, PERSISTENT } form;
static MPI_Request pending;

#define IN_EACH_FORM for (form = BLOCKING; form <= PERSISTENT; form++)

// Its value is the first error.
#define COLLECTIVE(blocking, nonblocking, ...) \
    (form == BLOCKING      ? C(blocking)(__VA_ARGS__) \
     : form == NONBLOCKING ? complete(C(nonblocking)(__VA_ARGS__, &pending)) \
                           : complete(C(blocking##_init)(__VA_ARGS__, MPI_INFO_NULL, &pending)))

static inline int complete(int code) {
    if (code != MPI_SUCCESS) return code;
    if (form == PERSISTENT) MPI_Start(&pending);
    code = MPI_Wait(&pending, MPI_STATUS_IGNORE);
    if (form == PERSISTENT) MPI_Request_free(&pending);
    CHECK_EQ(pending, MPI_REQUEST_NULL);
    return code;
}

// Uneven blocks: rank r has r ints, so the first is empty. They lie in falling order of rank, with gaps between.
enum { SLOT = 2 * MAX_RANKS, SPACE = SLOT * MAX_RANKS };

static inline void uneven_blocks(int ranks, Count *counts, Displacement *displacements) {
    for (int r = 0; r < ranks; r++) counts[r] = r, displacements[r] = (ranks - 1 - r) * SLOT;
}

// The int at this index of the block that one rank sends to another.
static inline int item(int from, int to, int index) { return 10000 * from + 100 * to + index; }

static inline void write_block(int *block, int count, int from, int to) {
    for (int i = 0; i < count; i++) block[i] = item(from, to, i);
}

#define CHECK_BLOCK(block, count, from, to) \
    for (int i_ = 0; i_ < (count); i_++) CHECK_EQ((block)[i_], item(from, to, i_))

// The block is right, and the int after it is still erased.
#define CHECK_LONE_BLOCK(block, count, from, to) \
    do { \
        CHECK_BLOCK(block, count, from, to); \
        CHECK_EQ((block)[count], -1); \
    } while (0)

#endif
