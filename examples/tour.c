// What `make run` shows: latency, bandwidth, and how much of a transfer is hidden behind computation.
// It is plain MPI for two ranks, so it runs on any MPI.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LARGE = 4 << 20, TRIALS = 15 };

static int rank;
static char buffer[LARGE];

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double median(double times[TRIALS]) {
    qsort(times, TRIALS, sizeof *times, ascending);
    return times[TRIALS / 2];
}

// Stands for the application's work: it keeps the core busy and moves no message.
static void compute(double seconds) {
    for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) {}
}

// Half the time of a round trip.
static double ping_pong(int bytes, int rounds) {
    double times[TRIALS];
    for (int trial = 0; trial < TRIALS; trial++) {
        MPI_Barrier(MPI_COMM_WORLD);
        double start = MPI_Wtime();
        for (int turn = 0; turn < 2 * rounds; turn++) {
            if (turn % 2 == rank) MPI_Send(buffer, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
            else MPI_Recv(buffer, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        times[trial] = (MPI_Wtime() - start) / (2 * rounds);
    }
    return median(times);
}

// The time that rank 0 spends inside MPI on a large receive, if it computes for `work` seconds before it waits.
static double time_in_receive(double work) {
    double times[TRIALS];
    for (int trial = 0; trial < TRIALS; trial++) {
        memset(buffer, rank * (trial + 1), LARGE);
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 1) {
            compute(50e-6); // The receive is posted first.
            MPI_Send(buffer, LARGE, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
            times[trial] = 0;
            continue;
        }
        MPI_Request request;
        double start = MPI_Wtime();
        MPI_Irecv(buffer, LARGE, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
        double posted = MPI_Wtime();
        compute(work);
        double resumed = MPI_Wtime();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        times[trial] = posted - start + MPI_Wtime() - resumed;
        if (buffer[0] != trial + 1 || memcmp(buffer, buffer + 1, LARGE - 1) != 0) {
            fprintf(stderr, "The message arrived damaged.\n");
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
    }
    return median(times);
}

int main(int argc, char **argv) {
    int size, length;
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Get_library_version(version, &length);
    if (size != 2) {
        fprintf(stderr, "Run this with two ranks, not %d.\n", size);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }

    double latency = ping_pong(8, 2000), transfer = ping_pong(LARGE, 5);
    double alone = time_in_receive(0), overlapped = time_in_receive(5e-3);
    if (rank == 0) {
        // Underway's text begins with the name of the MPI whose ABI it has.
        const char *name = strstr(version, "Underway ") ? strstr(version, "Underway ") : version;
        printf("%.*s, two ranks\n", (int)strcspn(name, "\n"), name);
        printf("  Latency, 8 bytes      %8.3f us\n", latency * 1e6);
        printf("  Bandwidth, 4 MiB      %8.1f GB/s\n", LARGE / transfer / 1e9);
        printf("  Receiving 4 MiB costs %8.1f us when the receiver waits at once,\n", alone * 1e6);
        printf("                    and %8.1f us when it computes first: %.0f%% is hidden\n", overlapped * 1e6,
               overlapped < alone ? 100 * (1 - overlapped / alone) : 0);
    }
    return MPI_Finalize();
}
