// For `address_space.sh`: rank 0 prints the KiB of its address space after an alltoall.
#include "check.h"

int main(void) {
    start();
    int *values = allocate(size * sizeof *values);
    for (int to = 0; to < size; to++) values[to] = rank;
    MPI_Alltoall(MPI_IN_PLACE, 1, MPI_INT, values, 1, MPI_INT, MPI_COMM_WORLD);
    for (int from = 0; from < size; from++) CHECK_EQ(values[from], from);
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    long kib;
    while (fgets(line, sizeof line, status))
        if (rank == 0 && sscanf(line, "VmSize: %ld", &kib) == 1) printf("%ld\n", kib);
    return finish();
}
