// Rank 1 dies slowly: its connections break some time before its process is gone.
#include <signal.h>
#include <sys/socket.h>

#include "check.h"

int main(void) {
    start();
    MPI_Barrier(MPI_COMM_WORLD);
    while (rank == 0) MPI_Send(&rank, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    for (int descriptor = 3; descriptor < 256; descriptor++) {
        struct sockaddr_storage peer;
        socklen_t length = sizeof peer;
        if (getpeername(descriptor, (struct sockaddr *)&peer, &length) == 0 && peer.ss_family != AF_UNIX)
            shutdown(descriptor, SHUT_RDWR);
    }
    usleep(50000);
    raise(SIGKILL);
    return finish();
}
