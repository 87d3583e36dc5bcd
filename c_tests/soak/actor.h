// One thread of a random program, on one communicator. All its members draw the same numbers.
#ifndef ACTOR_H
#define ACTOR_H

#include "check.h"

enum { ROOM = 1 << 20, MESSAGES = 12, THREADS = 4, SLOT = 40000 };

struct actor {
    uint64_t state;
    int thread, steps, rank, size;
    MPI_Comm comm;
    MPI_Win win;
    char *memory, *out, *in;
};

static void join(struct actor *it, MPI_Comm comm) {
    it->comm = comm;
    MPI_Comm_rank(comm, &it->rank);
    MPI_Comm_size(comm, &it->size);
}

static unsigned draw(struct actor *it, unsigned below) {
    it->state = it->state * 6364136223846793005u + 1442695040888963407u;
    return (it->state >> 33) % below;
}

// Up to `most`, and as often short as long.
static int length(struct actor *it, int most) { return draw(it, 1 + (most >> draw(it, 14))); }

static void dawdle(struct actor *it) {
    int who = draw(it, 2 * it->size), micros = length(it, 4000);
    if (who == it->rank) usleep(micros);
}

// Describes `bytes` bytes of which every eighth is skipped, or plain ones.
static MPI_Datatype layout(int bytes, int gaps) {
    MPI_Datatype type, body;
    MPI_Type_vector(bytes / 7, 7, gaps ? 8 : 7, MPI_BYTE, &body);
    MPI_Aint places[] = {0, bytes / 7 * (gaps ? 8 : 7)};
    MPI_Type_create_struct(2, (int[]){1, bytes % 7}, places, (MPI_Datatype[]){body, MPI_BYTE}, &type);
    MPI_Type_free(&body);
    MPI_Type_commit(&type);
    return type;
}

#endif
