// Underway's benchmarks, as a plain MPI program. Each line is a benchmark's name, its parameter, a figure and a unit.
// usage: bench NAME...
#define _GNU_SOURCE
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
enum { TRIALS = 11, LARGE = 4 << 20 };
static int rank, size;
static char *out, *in;

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// The median over trials of the slowest rank's result.
static double median(double (*trial)(int), int parameter) {
    double times[TRIALS];
    for (int at = 0; at < TRIALS; at++) {
        MPI_Barrier(WORLD);
        times[at] = trial(parameter);
    }
    MPI_Allreduce(MPI_IN_PLACE, times, TRIALS, MPI_DOUBLE, MPI_MAX, WORLD);
    qsort(times, TRIALS, sizeof *times, ascending);
    return times[TRIALS / 2];
}

static void report(const char *name, int parameter, double figure, const char *unit) {
    if (rank == 0) printf("%s %d %.4g %s\n", name, parameter, figure, unit), fflush(stdout);
}

static void compute(double seconds) {
    for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) {}
}

static double one_way(int bytes) {
    int rounds = 8 + (1 << 20) / (bytes + 1000);
    double began = MPI_Wtime();
    for (int turn = 0; turn < 2 * rounds; turn++)
        if (turn % 2 == rank) MPI_Send(in, bytes, MPI_BYTE, !rank, 0, WORLD);
        else MPI_Recv(in, bytes, MPI_BYTE, !rank, 0, WORLD, MPI_STATUS_IGNORE);
    return (MPI_Wtime() - began) / rounds / 2;
}

static void latency(void) {
    for (int bytes = 8; bytes <= 4096; bytes *= 8) report("latency", bytes, median(one_way, bytes) * 1e6, "us");
}

static void bandwidth(void) {
    for (int bytes = 16384; bytes <= LARGE; bytes *= 4) report("bandwidth", bytes, bytes / median(one_way, bytes) / 1e9, "GB/s");
}

// The time that a receiver spends in MPI, when it computes for 3 ms between posting and waiting.
static double exposed(int bytes) {
    MPI_Request request;
    if (rank == 0) return compute(50e-6), MPI_Send(out, bytes, MPI_BYTE, 1, 0, WORLD), 0;
    double began = MPI_Wtime();
    MPI_Irecv(in, bytes, MPI_BYTE, 0, 0, WORLD, &request);
    double posting = MPI_Wtime() - began;
    compute(3e-3);
    began = MPI_Wtime();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return posting + MPI_Wtime() - began;
}

static void overlap(void) {
    for (int bytes = 1 << 18; bytes <= LARGE; bytes *= 4) report("exposed", bytes, median(exposed, bytes) * 1e6, "us");
}

static MPI_Win window;

static double locked_add(int millis) {
    long one = 1, old;
    if (rank) return compute(millis * 1e-3), 0;
    compute(200e-6);
    double began = MPI_Wtime();
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
    MPI_Fetch_and_op(&one, &old, MPI_LONG, 1, 0, MPI_SUM, window);
    MPI_Win_unlock(1, window);
    return MPI_Wtime() - began;
}

static void busy(void) {
    MPI_Win_create(in, sizeof(long), 1, MPI_INFO_NULL, WORLD, &window);
    for (int millis = 1; millis <= 16; millis *= 4) report("busy_target", millis, median(locked_add, millis) * 1e6, "us");
    MPI_Win_free(&window);
}

// Every other double, by a datatype or by loops around a plain send.
static double strided(int by_hand) {
    enum { COUNT = LARGE / 16, ROUNDS = 6 };
    double *spread = (double *)in, *packed = (double *)out, began = MPI_Wtime();
    MPI_Datatype type;
    MPI_Type_vector(COUNT, 1, 2, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    for (int turn = 0; turn < ROUNDS; turn++) {
        int sends = turn % 2 == rank;
        for (int at = 0; at < COUNT && by_hand && sends; at++) packed[at] = spread[2 * at];
        if (sends) MPI_Send(by_hand ? packed : spread, by_hand ? COUNT : 1, by_hand ? MPI_DOUBLE : type, !rank, 0, WORLD);
        else MPI_Recv(packed, COUNT, MPI_DOUBLE, !rank, 0, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Type_free(&type);
    return (MPI_Wtime() - began) / ROUNDS;
}

static void vector(void) {
    report("vector_by_type", LARGE / 2, median(strided, 0) * 1e6, "us");
    report("vector_by_hand", LARGE / 2, median(strided, 1) * 1e6, "us");
}

static double reverse_match(int count) {
    MPI_Request *requests = malloc(count * sizeof *requests);
    for (int tag = 0; tag < count && rank; tag++) MPI_Irecv(in + tag, 1, MPI_BYTE, 0, tag, WORLD, requests + tag);
    MPI_Barrier(WORLD);
    double began = MPI_Wtime();
    for (int tag = count; tag-- > 0;)
        if (rank) MPI_Wait(requests + tag, MPI_STATUS_IGNORE);
        else MPI_Send(out, 1, MPI_BYTE, 1, tag, WORLD);
    free(requests);
    return (MPI_Wtime() - began) / count;
}

static void matching(void) {
    for (int count = 1000; count <= 100000; count *= 100) report("reverse_matching", count, median(reverse_match, count) * 1e6, "us");
}

// A step of a Jacobi sweep over slabs with faces of 1 MiB. Ranks take turns at having `skew` times the work, as they do
// under adaptive physics, and one that is early can go on only if its halo moves without its peer.
static double sweep(int skew) {
    enum { FACE = 1 << 17, DEPTH = 6, STEPS = 8 };
    static double grids[2][DEPTH + 2][FACE];
    double began = MPI_Wtime();
    for (int step = 0; step < STEPS; step++) {
        double(*old)[FACE] = grids[step % 2], (*new)[FACE] = grids[!(step % 2)];
        MPI_Request requests[4];
        for (int side = 0; side < 2; side++) {
            MPI_Irecv(old[side ? DEPTH + 1 : 0], FACE, MPI_DOUBLE, !rank, side, WORLD, requests + side);
            MPI_Isend(old[side ? 1 : DEPTH], FACE, MPI_DOUBLE, !rank, side, WORLD, requests + 2 + side);
        }
        for (int pass = step % 2 == rank ? skew : 1; pass > 0; pass--)
            for (int layer = 2; layer < DEPTH; layer++)
                for (int at = 0; at < FACE; at++) new[layer][at] = (old[layer - 1][at] + old[layer + 1][at] + pass) / 3;
        MPI_Status statuses[4];
        MPI_Waitall(4, requests, statuses);
        for (int layer = 1; layer <= DEPTH; layer += DEPTH - 1)
            for (int at = 0; at < FACE; at++) new[layer][at] = (old[layer - 1][at] + old[layer + 1][at]) / 3;
    }
    return (MPI_Wtime() - began) / STEPS;
}

static void stencil(void) {
    for (int skew = 1; skew <= 9; skew *= 3) report("stencil", skew, median(sweep, skew) * 1e6, "us");
}

static double all_to_all(int bytes) {
    int counts[size], places[size], rounds = 1 + 200 / size / size;
    for (int at = 0; at < size; at++) counts[at] = bytes, places[at] = at * bytes;
    double began = MPI_Wtime();
    for (int round = 0; round < rounds; round++) MPI_Alltoallv(out, counts, places, MPI_BYTE, in, counts, places, MPI_BYTE, WORLD);
    return (MPI_Wtime() - began) / rounds;
}

static void alltoallv(void) { report("alltoallv", size, median(all_to_all, 1024) * 1e6, "us"); }

// The most memory that a rank has used after talking to every other, counting its share of what is shared.
static void memory(void) {
    char line[200];
    double kib = 0;
    all_to_all(8);
    MPI_Barrier(WORLD);
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    while (file && fgets(line, sizeof line, file)) sscanf(line, "Pss: %lf", &kib);
    MPI_Allreduce(MPI_IN_PLACE, &kib, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    report("memory", size, kib / 1024, "MiB");
}

int main(int count, char **words) {
    static const struct { const char *name; void (*run)(void); } all[] = {
        {"latency", latency}, {"bandwidth", bandwidth}, {"overlap", overlap}, {"busy", busy}, {"vector", vector},
        {"matching", matching}, {"stencil", stencil}, {"alltoallv", alltoallv}, {"memory", memory},
    };
    MPI_Init(&count, &words);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    out = malloc(LARGE), in = malloc(LARGE);
    if (size == 2) memset(out, 1, LARGE), memset(in, 1, LARGE);
    for (int word = 1; word < count; word++)
        for (size_t at = 0; at < sizeof all / sizeof *all; at++)
            if (!strcmp(words[word], all[at].name)) all[at].run();
    return MPI_Finalize();
}
