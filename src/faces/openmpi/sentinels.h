/* The common blocks of Open MPI's mpif.h, and the lengths of the arrays of handles that no argument gives. */
#include <mpi.h>

extern int mpi_fortran_bottom_, mpi_fortran_in_place_, mpi_fortran_status_ignore_, mpi_fortran_statuses_ignore_;
extern int mpi_fortran_unweighted_, mpi_fortran_weights_empty_;

static void *buffer_of(void *given) {
    return given == &mpi_fortran_bottom_ ? MPI_BOTTOM : given == &mpi_fortran_in_place_ ? MPI_IN_PLACE : given;
}

static void *status_of(void *given) {
    return given == &mpi_fortran_status_ignore_ || given == &mpi_fortran_statuses_ignore_ ? MPI_STATUS_IGNORE : given;
}

static int *weights_of(int *given) {
    return given == &mpi_fortran_unweighted_ ? MPI_UNWEIGHTED : given == &mpi_fortran_weights_empty_ ? MPI_WEIGHTS_EMPTY : given;
}

extern int mpi_fortran_errcodes_ignore_;
static int *verdicts_of(int *given) { return given == &mpi_fortran_errcodes_ignore_ ? MPI_ERRCODES_IGNORE : given; }

extern char mpi_fortran_argv_null_, mpi_fortran_argvs_null_;
static int is_no_arguments(const char *given) { return given == &mpi_fortran_argv_null_ || given == &mpi_fortran_argvs_null_; }

static int peers(int number) {
    MPI_Comm comm = PMPI_Comm_f2c(number);
    int is_inter = 0, size = 0;
    if (PMPI_Comm_test_inter(comm, &is_inter) == MPI_SUCCESS) (is_inter ? PMPI_Comm_remote_size : PMPI_Comm_size)(comm, &size);
    return size;
}

static int degree(int number, int is_outward) {
    MPI_Comm comm = PMPI_Comm_f2c(number);
    int topology = MPI_UNDEFINED, rank = 0, counts[2] = {0, 0}, is_weighted;
    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_DIST_GRAPH) PMPI_Dist_graph_neighbors_count(comm, &counts[0], &counts[1], &is_weighted);
    if (topology == MPI_GRAPH) PMPI_Comm_rank(comm, &rank), PMPI_Graph_neighbors_count(comm, rank, &counts[is_outward]);
    if (topology == MPI_CART) PMPI_Cartdim_get(comm, &rank), counts[is_outward] = 2 * rank;
    return counts[is_outward];
}

static int contained(int number, int room) {
    int integers, addresses, datatypes = 0, combiner;
    PMPI_Type_get_envelope(PMPI_Type_f2c(number), &integers, &addresses, &datatypes, &combiner);
    return datatypes < room ? datatypes : room;
}
