// Exchanges 8 MiB with each rank, for the scripts here. With an argument, it goes on until that file exists.
#include "check.h"

int main(int count, char **words) {
    enum { BYTES = 8 << 20 };
    start();
    char *out = fill(allocate(BYTES), BYTES, rank), *in = allocate(BYTES);
    for (int more = 1; more; MPI_Bcast(&more, 1, MPI_INT, 0, MPI_COMM_WORLD)) {
        for (int shift = 1; shift < size; shift++) {
            int from = (rank + size - shift) % size;
            MPI_Sendrecv(out, BYTES, MPI_BYTE, (rank + shift) % size, 0, in, BYTES, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK_FILLED(in, BYTES, from);
        }
        printf("pid %d\n", getpid()), fflush(stdout);
        more = count > 1 && access(words[1], F_OK) != 0;
    }
    return finish();
}
