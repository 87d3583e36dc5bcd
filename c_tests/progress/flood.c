// A receiver that is sent a gigabyte, and asks for the last message first, holds little of it and gets all in order.
// ours: it is a promise of ours.
// once: it is long.
// timeout: 120
#include "scale/usage.h"

enum { COUNT = 262144, BYTES = 4096 };

int main(void) {
    start();
    // Message `at` starts with the word `at`, and they overlap.
    int *words = allocate(COUNT * sizeof *words + BYTES);
    if (rank == 0) {
        MPI_Request *requests = allocate(COUNT * sizeof *requests);
        for (int at = 0; at < COUNT; at++) words[at] = at;
        for (int at = 0; at < COUNT; at++) MPI_Isend(words + at, BYTES, MPI_BYTE, 1, at == COUNT - 1, MPI_COMM_WORLD, requests + at);
        MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
    } else {
        long before = kib("VmRSS:");
        for (int at = -1; at < COUNT - 1; at++) {
            MPI_Recv(words, BYTES, MPI_BYTE, 0, at < 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK_EQ(words[0], at < 0 ? COUNT - 1 : at);
        }
        printf("the receiver grew by %ld KiB\n", kib("VmHWM:") - before);
        CHECK(kib("VmHWM:") - before < 64 << 10);
    }
    return finish();
}
