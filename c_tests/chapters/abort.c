// The last rank ends the job in the way that the argument names, while the others wait for it.
#include "chapter.h"

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    if (rank_in(MPI_COMM_WORLD) == size_of(MPI_COMM_WORLD) - 1) {
        if (!strcmp(argv[1], "abort")) MPI_Abort(MPI_COMM_WORLD, 42);
        if (!strcmp(argv[1], "errors_abort")) MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ABORT);
        MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_IO);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    puts("survived");
    return finish();
}
