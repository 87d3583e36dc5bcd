// Every rank sends to every other at once. `verbs.sh` also runs it with few connections.
// ranks: 5
#include "check.h"

int main(int count, char **words) {
    start();
    int bytes = count > 1 ? atoi(words[1]) : 70000;
    char *out = fill(allocate(bytes), bytes, rank), *in = allocate((size_t)size * bytes);
    MPI_Request *requests = allocate(2 * size * sizeof *requests);
    for (int step = 0; step < size; step++) {
        int peer = (rank + step) % size;
        MPI_Irecv(in + (size_t)peer * bytes, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[step]);
        MPI_Isend(out, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[size + step]);
    }
    MPI_Waitall(2 * size, requests, MPI_STATUSES_IGNORE);
    for (int peer = 0; peer < size; peer++) CHECK_FILLED(in + (size_t)peer * bytes, bytes, peer);
    return finish();
}
