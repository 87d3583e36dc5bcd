// For `namespaces.sh`: each rank in turn is woken from a sleep, and has its progress thread take a long message.
#include "progress/away.h"

int main(int count, char **words) {
    enum { BYTES = 1 << 20 };
    (void)count;
    start();
    CHECK(chdir(words[1]) == 0);
    char *data = allocate(BYTES);
    for (int to = 0; to < size; to++) {
        int from = (to + 1) % size, value = rank;
        MPI_Request request;
        if (rank == from) {
            usleep(40000);
            MPI_Send(&value, 1, MPI_INT, to, 0, MPI_COMM_WORLD);
            stay_away_until("posted", to);
            MPI_Ssend(fill(data, BYTES, to), BYTES, MPI_BYTE, to, 1, MPI_COMM_WORLD);
            tell("sent", to);
        } else if (rank == to) {
            MPI_Recv(&value, 1, MPI_INT, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK_EQ(value, from);
            MPI_Irecv(data, BYTES, MPI_BYTE, from, 1, MPI_COMM_WORLD, &request);
            tell("posted", to);
            stay_away_until("sent", to);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            CHECK_FILLED(data, BYTES, to);
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return finish();
}
