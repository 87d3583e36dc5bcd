// Gets stuck in the way that its argument names, for `stuck.sh`.
#include "progress/away.h"

int main(int count, char **words) {
    int word = 0;
    CHECK(count == 2);
    start();
    if (!strcmp(words[1], "cycle")) MPI_Recv(&word, 1, MPI_INT, (rank + 1) % size, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!strcmp(words[1], "tag") && rank == 1) MPI_Send(&word, 1, MPI_INT, 0, 8, MPI_COMM_WORLD);
    if (!strcmp(words[1], "tag") && rank == 0) MPI_Recv(&word, 1, MPI_INT, 1, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!strcmp(words[1], "barrier") && rank != 2) MPI_Barrier(MPI_COMM_WORLD);
    if (!strcmp(words[1], "probe")) MPI_Probe((rank + 1) % size, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!strcmp(words[1], "tests")) {
        MPI_Request request;
        // The loop must use less than a tenth of a CPU. Under emulation, sleeping alone takes nearly that of a millisecond.
        int doze = 1000 * (atoi(getenv("SLOWDOWN") ?: "") ?: 1);
        if (rank > 0) MPI_Irecv(&count, 1, MPI_INT, (rank + 1) % size, 3, MPI_COMM_WORLD, &request);
        while (rank == 0) MPI_Iprobe(1, 3, MPI_COMM_WORLD, &word, MPI_STATUS_IGNORE), usleep(doze);
        while (rank == 1) MPI_Test(&request, &word, MPI_STATUS_IGNORE);
        while (rank == 2) MPI_Testall(1, &request, &word, MPI_STATUSES_IGNORE), usleep(30000);
    }
    while (!strcmp(words[1], "limit")) MPI_Send(&word, 1, MPI_INT, (rank + 1) % size, 3, MPI_COMM_WORLD);
    stay_away_until("never", 0);
    return finish();
}
