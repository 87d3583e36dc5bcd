// A ring of ranks with two faults for `mpiexec --report` to find: one rank has more work, and receives are posted late.
// Sleeping stands for the work, so that it looks the same on any number of cores.
#include <mpi.h>
#include <unistd.h>

enum { HALO = 2 << 20 };

int main(void) {
    static char out[HALO], in[HALO];
    int rank, size;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int step = 0; step < 20; step++) {
        MPI_Request request;
        double residual = 1;
        MPI_Isend(out, HALO, MPI_CHAR, (rank + 1) % size, 0, MPI_COMM_WORLD, &request);
        usleep(rank == size / 3 ? 45000 : 15000 + 500 * rank);
        MPI_Recv(in, HALO, MPI_CHAR, (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
