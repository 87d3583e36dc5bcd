// Short sends end by themselves, however many come before the first receive, and arrive whole and in order.
// timeout: 120
#include "check.h"

enum { COUNT = 60000, WORDS = 50 };
static int words[COUNT][WORDS];
static MPI_Request requests[COUNT];

int main(void) {
    start();
    for (int way = 0; way < 3; way++) {
        for (int at = 0, done = 0; at < COUNT; at++, done = 0) {
            fill(words[at], sizeof *words, at);
            if (way == 0) MPI_Send(words[at], WORDS, MPI_INT, !rank, 0, MPI_COMM_WORLD);
            else MPI_Isend(words[at], WORDS, MPI_INT, !rank, 0, MPI_COMM_WORLD, requests + at);
            while (way == 2 && !done) MPI_Test(requests + at, &done, MPI_STATUS_IGNORE);
        }
        if (way == 1) MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
        memset(words, 0, sizeof words);
        for (int at = 0; at < COUNT; at++) MPI_Irecv(words[at], WORDS, MPI_INT, !rank, 0, MPI_COMM_WORLD, requests + at);
        MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
        for (int at = 0; at < COUNT; at++) CHECK_FILLED(words[at], sizeof *words, at);
    }
    return finish();
}
