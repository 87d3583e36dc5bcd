// Three small applications whose time goes to communication, in plain MPI. Each checks its answer, and prints a line as
// bench.c does.
// usage: applications NAME...
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
static int rank, size;

static void need(int holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "rank %d: %s has a wrong answer\n", rank, what);
    MPI_Abort(WORLD, 1);
}

// A conjugate-gradient solver for Poisson's equation. Each rank has a few rows of the grid, as at the limit of strong scaling.
enum { ROWS = 8, COLUMNS = 128, CELLS = ROWS * COLUMNS };

// `x` has a row of halo before and after it, which stays zero at the grid's edge.
static void laplace(double *x, double *result) {
    int up = rank > 0 ? rank - 1 : MPI_PROC_NULL, down = rank + 1 < size ? rank + 1 : MPI_PROC_NULL;
    MPI_Request requests[4];
    MPI_Status statuses[4];
    MPI_Irecv(x - COLUMNS, COLUMNS, MPI_DOUBLE, up, 0, WORLD, requests);
    MPI_Irecv(x + CELLS, COLUMNS, MPI_DOUBLE, down, 0, WORLD, requests + 1);
    MPI_Isend(x, COLUMNS, MPI_DOUBLE, up, 0, WORLD, requests + 2);
    MPI_Isend(x + CELLS - COLUMNS, COLUMNS, MPI_DOUBLE, down, 0, WORLD, requests + 3);
    MPI_Waitall(4, requests, statuses);
    for (int at = 0; at < CELLS; at++) {
        double left = at % COLUMNS ? x[at - 1] : 0, right = (at + 1) % COLUMNS ? x[at + 1] : 0;
        result[at] = 4 * x[at] - left - right - x[at - COLUMNS] - x[at + COLUMNS];
    }
}

static double dot(const double *a, const double *b) {
    double sums[4] = {0};
    for (int at = 0; at < CELLS; at += 4)
        for (int lane = 0; lane < 4; lane++) sums[lane] += a[at + lane] * b[at + lane];
    sums[0] += sums[1] + sums[2] + sums[3];
    MPI_Allreduce(MPI_IN_PLACE, sums, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    return sums[0];
}

static void solver(void) {
    static double padded[CELLS + 2 * COLUMNS], x[CELLS], residual[CELLS], product[CELLS], exact[CELLS];
    double *direction = padded + COLUMNS;
    for (int at = 0; at < CELLS; at++) direction[at] = exact[at] = (at * 7 + rank) % 13, x[at] = 0;
    laplace(direction, residual);
    memcpy(direction, residual, sizeof residual);
    for (double norm = dot(residual, residual), old; norm > 1e-18;) {
        laplace(direction, product);
        double step = norm / dot(direction, product);
        for (int at = 0; at < CELLS; at++) x[at] += step * direction[at], residual[at] -= step * product[at];
        old = norm, norm = dot(residual, residual);
        for (int at = 0; at < CELLS; at++) direction[at] = residual[at] + norm / old * direction[at];
    }
    for (int at = 0; at < CELLS; at++) need(fabs(x[at] - exact[at]) < 1e-6, "the solver");
}

// A cube of complex numbers goes from slabs along its first axis to slabs along its last and back, as in an FFT.
static void transpose(void) {
    enum { MOST = 64 };
    static double slab[2 * MOST * MOST * MOST], turned[2 * MOST * MOST * MOST];
    int each = MOST / size, n = each * size, ones[MOST], places[2][MOST];
    MPI_Datatype pencil, types[2][MOST];
    MPI_Type_vector(each * n, 2 * each, 2 * n, MPI_DOUBLE, &pencil);
    MPI_Type_commit(&pencil);
    int counts[MOST], block = 2 * each * n * each;
    for (int peer = 0; peer < size; peer++) {
        ones[peer] = 1, types[0][peer] = pencil, places[0][peer] = peer * 2 * each * sizeof(double);
        counts[peer] = block, types[1][peer] = MPI_DOUBLE, places[1][peer] = peer * block * sizeof(double);
    }
    for (int at = 0; at < size * block; at++) slab[at] = rank * size * block + at;
    for (int round = 0; round < 10; round++) {
        MPI_Alltoallw(slab, ones, places[0], types[0], turned, counts, places[1], types[1], WORLD);
        for (int row = 0; row < n * n; row++) need(turned[row * 2 * each] == 2 * (row * n + rank * each) + round, "the transpose");
        for (int row = 0; row < n * n; row++) turned[row * 2 * each]++;
        MPI_Alltoallw(turned, counts, places[1], types[1], slab, ones, places[0], types[0], WORLD);
    }
    MPI_Type_free(&pencil);
}

// Each rank has a queue of tasks, and those of rank 0 are longer. One whose queue is empty takes from the others'.
static void stealing(void) {
    enum { TASKS = 2000 };
    long *queue = calloc(1 + TASKS, sizeof *queue), one = 1, next, steps, done = 0, expected = 0;
    MPI_Win win;
    for (int owner = 0; owner < size; owner++)
        for (int task = 0; task < TASKS; task++) {
            expected += steps = owner ? 20 : 200 + task % 7 * 400;
            if (owner == rank) queue[1 + task] = steps;
        }
    MPI_Win_create(queue, (1 + TASKS) * sizeof *queue, sizeof *queue, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_lock_all(0, win);
    for (int distance = 0; distance < size;) {
        int owner = (rank + distance) % size;
        MPI_Fetch_and_op(&one, &next, MPI_LONG, owner, 0, MPI_SUM, win);
        MPI_Win_flush(owner, win);
        if (next >= TASKS) {
            distance++;
            continue;
        }
        MPI_Get(&steps, 1, MPI_LONG, owner, 1 + next, 1, MPI_LONG, win);
        MPI_Win_flush(owner, win);
        for (volatile long step = 0; step < steps; step++) done++;
    }
    MPI_Win_unlock_all(win);
    MPI_Allreduce(MPI_IN_PLACE, &done, 1, MPI_LONG, MPI_SUM, WORLD);
    need(done == expected, "the work stealing");
    MPI_Win_free(&win);
    free(queue);
}

int main(int count, char **words) {
    static const struct {
        const char *name;
        void (*run)(void);
    } all[] = {{"solver", solver}, {"transpose", transpose}, {"stealing", stealing}};
    MPI_Init(&count, &words);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    for (int word = 1; word < count; word++)
        for (size_t at = 0; at < sizeof all / sizeof *all; at++) {
            if (strcmp(words[word], all[at].name)) continue;
            all[at].run();
            int runs = 0;
            double start = MPI_Wtime(), elapsed;
            for (elapsed = 0; elapsed < 0.5; runs++) {
                all[at].run();
                elapsed = MPI_Wtime() - start;
                MPI_Bcast(&elapsed, 1, MPI_DOUBLE, 0, WORLD);
            }
            if (rank == 0) printf("%s %d %.4g ms\n", all[at].name, size, elapsed / runs * 1e3), fflush(stdout);
        }
    return MPI_Finalize();
}
