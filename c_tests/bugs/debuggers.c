// Prints its rank and its process. debuggers.sh runs it.
// flags: -O0
#include "check.h"

int main(int argc, char **argv) {
    int me;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    printf("rank %d is process %d\n", me, getpid());
    return MPI_Finalize(); // end
}
