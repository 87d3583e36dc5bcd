// A message of more than 2 GiB arrives whole.
// once: it needs 2 GiB of memory.
// timeout: 180
#include "check.h"

int main(void) {
    const MPI_Count bytes = (1L << 31) + 4099, step = 1 << 26;
    start();
    char *buffer = allocate(bytes);
    MPI_Status status;
    MPI_Count count;
    for (MPI_Count at = 0; at < bytes && rank == 0; at += step) fill(buffer + at, 4099, at / step);
    if (rank == 0) MPI_Send_c(buffer, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    else {
        MPI_Recv_c(buffer, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &status);
        MPI_Get_count_c(&status, MPI_BYTE, &count);
        CHECK(count == bytes && count_of(&status, MPI_BYTE) == MPI_UNDEFINED);
    }
    for (MPI_Count at = 0; at < bytes; at += step) CHECK_FILLED(buffer + at, 4099, at / step);
    return finish();
}
