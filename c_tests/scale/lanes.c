// 32 ranks are hot towards rank 0 and fill its lanes, then three others, then the first again. Every message
// keeps its order and bytes.
#include "check.h"

int main(void) {
    static char bytes[3000];
    start();
    for (int round = 0; round < 4500; round++) {
        int first = round / 1500 == 1 ? 33 : 1, last = first == 33 ? 35 : 32, len = round % 7 ? 8 : (int)sizeof bytes;
        int is_hot = rank >= first && rank <= last;
        if (is_hot) MPI_Send(fill(bytes, len, round + rank), len, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
        if (is_hot) MPI_Recv(bytes, len, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (is_hot) CHECK_FILLED(bytes, len, round + rank);
        for (int peer = first; peer <= last && rank == 0; peer++) {
            MPI_Recv(bytes, len, MPI_CHAR, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Send(bytes, len, MPI_CHAR, peer, 0, MPI_COMM_WORLD);
        }
        if (round % 10 == 0) MPI_Barrier(MPI_COMM_WORLD);
    }
    return finish();
}
