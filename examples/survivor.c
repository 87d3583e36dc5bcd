// Heat in a rod, by a job that loses a rank and ends with the same answer.
//
//   mpicc examples/survivor.c -o survivor
//   mpiexec --with-ft ulfm -n 4 ./survivor       no rank dies
//   mpiexec --with-ft ulfm -n 4 ./survivor 2     rank 2 dies half-way
//
// Every so many steps, each rank saves its cells and a copy of its left neighbour's. After a death, the survivors put the
// rod together from those, share it out anew, and go on from that step.
#include <mpi.h>
#include <mpi-ext.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum { CELLS = 1200, STEPS = 1000, SAVE_EVERY = 50 };

// The cells that a rank does not have are -1.
typedef struct {
    int step;
    double cells[CELLS];
} Rod;

static int first_cell(int rank, int size) { return CELLS * rank / size; }

// Copies this rank's cells and its left neighbour's. False if a call has failed.
static int copy_cells(MPI_Comm comm, const Rod *now, Rod *copy) {
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    int left = (rank + size - 1) % size, own = first_cell(rank, size), theirs = first_cell(left, size);
    int count = first_cell(rank + 1, size) - own;
    copy->step = now->step;
    for (int at = 0; at < CELLS; at++) copy->cells[at] = at >= own && at < own + count ? now->cells[at] : -1;
    return size == 1 || MPI_Sendrecv(now->cells + own, count, MPI_DOUBLE, (rank + 1) % size, 0, copy->cells + theirs,
                                     first_cell(left + 1, size) - theirs, MPI_DOUBLE, left, 0, comm, MPI_STATUS_IGNORE) == MPI_SUCCESS;
}

// Takes the steps up to the next save. False if a call has failed.
static int advance(MPI_Comm comm, Rod *rod, int victim) {
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    int first = first_cell(rank, size), end = first_cell(rank + 1, size);
    int left = rank > 0 ? rank - 1 : MPI_PROC_NULL, right = rank + 1 < size ? rank + 1 : MPI_PROC_NULL;
    for (int step = 0; step < SAVE_EVERY; step++, rod->step++) {
        if (rank == victim && rod->step == STEPS / 2 + 7) raise(SIGKILL);
        double before = 100, after = 0, *cells = rod->cells;
        if (MPI_Sendrecv(cells + first, 1, MPI_DOUBLE, left, 1, &after, 1, MPI_DOUBLE, right, 1, comm, MPI_STATUS_IGNORE) ||
            MPI_Sendrecv(cells + end - 1, 1, MPI_DOUBLE, right, 2, &before, 1, MPI_DOUBLE, left, 2, comm, MPI_STATUS_IGNORE))
            return 0;
        for (int at = first; at < end; at++) {
            double old = cells[at];
            cells[at] = (before + old + (at + 1 < end ? cells[at + 1] : after)) / 3;
            before = old;
        }
    }
    return 1;
}

// Gives every rank the whole rod as it was saved. False if a call has failed.
static int restore(MPI_Comm comm, const Rod *saved, Rod *rod) {
    rod->step = saved->step;
    if (MPI_Allreduce(saved->cells, rod->cells, CELLS, MPI_DOUBLE, MPI_MAX, comm) != MPI_SUCCESS) return 0;
    for (int at = 0; at < CELLS; at++) {
        if (rod->cells[at] >= 0) continue;
        fprintf(stderr, "two neighbours have died, and their cells are lost\n");
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    return 1;
}

int main(int argc, char **argv) {
    static Rod rod, saved, copy;
    MPI_Comm comm, smaller;
    int rank, size, is_whole = 1, victim = argc > 1 ? atoi(argv[1]) : -1;
    MPI_Init(&argc, &argv);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (;;) {
        int is_last = saved.step == STEPS, is_good = is_whole || restore(comm, &saved, &rod);
        if (is_good && is_last) is_good = restore(comm, &saved, &rod);
        if (is_good && !is_last) is_good = advance(comm, &rod, victim) && copy_cells(comm, &rod, &copy);
        // The others may be waiting for this rank.
        if (!is_good) MPIX_Comm_revoke(comm);
        is_whole = MPIX_Comm_agree(comm, &is_good) == MPI_SUCCESS && is_good;
        if (is_whole && is_last) break;
        if (is_whole) {
            saved = copy;
            continue;
        }
        MPIX_Comm_shrink(comm, &smaller);
        MPI_Comm_free(&comm);
        comm = smaller;
        victim = -1;
    }
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    double heat = 0;
    for (int at = 0; at < CELLS; at++) heat += rod.cells[at];
    if (rank == 0) printf("%d ranks are left, and the heat is %.17g\n", size, heat);
    MPI_Comm_free(&comm);
    return MPI_Finalize();
}
