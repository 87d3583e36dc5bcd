// The launcher's initial error handler is that of the world, and also gets errors before and after MPI. initial.sh runs it.
#include "check.h"

int main(void) {
    MPI_Errhandler handler;
    char name[32];
    int is_set;
    CHECK(MPI_Comm_rank(MPI_COMM_WORLD, &rank) != MPI_SUCCESS);
    start();
    CHECK(!MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler) && handler == MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Send(NULL, 0, MPI_INT, size, 0, MPI_COMM_SELF), MPI_ERR_RANK);
    MPI_Info_get_string(MPI_INFO_ENV, "mpi_initial_errhandler", &(int){sizeof name}, name, &is_set);
    CHECK(is_set && !strcmp(name, "mpi_errors_return"));
    MPI_Finalize();
    return MPI_Barrier(MPI_COMM_WORLD) == MPI_SUCCESS;
}
