// Runs a test on every kind of window. Each rank's part is WORDS zeroed longs.
#ifndef WINDOWS_H
#define WINDOWS_H

#include "check.h"

enum { WORDS = 9000 };
enum { CREATE, CREATE_ON_ALLOC_MEM, ALLOCATE, DYNAMIC, SHARED, KINDS };
static int kind;
static long *words;
static MPI_Aint bases[16];
static MPI_Win win;

#define AT(target, word) target, bases[target] + (word) * (MPI_Aint)sizeof(long)

static inline MPI_Group group_of(int member) {
    MPI_Group all, one;
    MPI_Comm_group(MPI_COMM_WORLD, &all);
    MPI_Group_incl(all, 1, &member, &one);
    MPI_Group_free(&all);
    return one;
}

// Reads a word of this rank's part, outside any epoch.
static inline long own(int word) {
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
    long value = words[word];
    MPI_Win_unlock(rank, win);
    return value;
}

// The test may free the window itself.
static inline void on_every_window(void (*test)(void)) {
    MPI_Comm node;
    int neighbours;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &neighbours);
    MPI_Comm_free(&node);
    for (kind = 0; kind < (neighbours == size ? KINDS : SHARED); kind++) {
        MPI_Aint bytes = WORDS * sizeof *words, base = 0;
        if (kind == CREATE || kind == DYNAMIC) words = allocate(bytes);
        if (kind == CREATE_ON_ALLOC_MEM) MPI_Alloc_mem(bytes, MPI_INFO_NULL, &words);
        if (kind <= CREATE_ON_ALLOC_MEM) MPI_Win_create(words, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
        if (kind == ALLOCATE) MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &words, &win);
        if (kind == SHARED) MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &words, &win);
        if (kind == DYNAMIC) {
            MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
            MPI_Win_attach(win, words, bytes);
            MPI_Get_address(words, &base);
        }
        memset(words, 0, bytes);
        MPI_Allgather(&base, 1, MPI_AINT, bases, 1, MPI_AINT, MPI_COMM_WORLD);
        test();
        if (win != MPI_WIN_NULL) MPI_Win_free(&win);
        if (kind == CREATE || kind == DYNAMIC) free(words);
        if (kind == CREATE_ON_ALLOC_MEM) MPI_Free_mem(words);
    }
}

#endif
