// A job holds 100,000 communicators at once, and its memory stays flat while it makes and frees objects.
// ours: MPICH has 2,048 contexts.
// once: it is long.
// timeout: 180
#include <malloc.h>

#include "check.h"

static void cycle(int count) {
    for (int turn = 0; turn < count; turn++) {
        MPI_Comm comm;
        MPI_Datatype type;
        MPI_Request request;
        MPI_Win win;
        int words[4] = {turn}, *base;
        MPI_Comm_dup(MPI_COMM_SELF, &comm);
        MPI_Type_vector(2, 1, 2, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Irecv(words + 1, 1, type, 0, 0, comm, &request);
        MPI_Send(words, 1, type, 0, 0, comm);
        MPI_Type_free(&type);
        MPI_Comm_free(&comm);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQ(words[1], turn);
        if (turn % 100) continue;
        if (turn % 200) MPI_Win_allocate(4096, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
        else MPI_Win_create(words, sizeof words, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
        MPI_Win_free(&win);
    }
}

static long mappings(void) {
    long lines = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int letter; (letter = getc(maps)) != EOF;) lines += letter == '\n';
    fclose(maps);
    return lines;
}

int main(void) {
    static MPI_Comm comms[100000];
    start();
    cycle(1000);
    long bytes = mallinfo2().uordblks + mallinfo2().hblkhd, before = mappings();
    cycle(1000000);
    CHECK((long)(mallinfo2().uordblks + mallinfo2().hblkhd) - bytes < 256 << 10 && mappings() - before < 8);
    for (int at = 0; at < LENGTH(comms); at++) MPI_Comm_dup(MPI_COMM_WORLD, comms + at);
    for (int at = 0, value; at < LENGTH(comms); at += 997) {
        MPI_Sendrecv(&at, 1, MPI_INT, !rank, 0, &value, 1, MPI_INT, !rank, 0, comms[at], MPI_STATUS_IGNORE);
        CHECK_EQ(value, at);
    }
    return finish();
}
