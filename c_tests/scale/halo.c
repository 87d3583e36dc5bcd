// A repeated exchange with all 26 neighbours in a periodic 3-D grid, and now and then an allreduce. It prints the pairs.
#include "check.h"
#include "refuse.h"

enum { NEIGHBOURS = 26, STEPS = 150, LONGEST = 600 };

int main(void) {
    static char out[NEIGHBOURS][LONGEST], in[NEIGHBOURS][LONGEST];
    int dims[3] = {0}, here[3], peers[NEIGHBOURS], lens[NEIGHBOURS];
    MPI_Request requests[2 * NEIGHBOURS];
    MPI_Comm grid;
    // The library then cannot tell that the ranks share a few CPUs.
    refuse(SYS_sched_getaffinity, ENOSYS);
    start();
    MPI_Dims_create(size, 3, dims);
    MPI_Cart_create(MPI_COMM_WORLD, 3, dims, (int[]){1, 1, 1}, 0, &grid);
    MPI_Cart_coords(grid, rank, 3, here);
    for (int way = 0; way < NEIGHBOURS; way++) {
        // Opposite ways add up to 25. Faces are longer than edges and corners.
        int cell = way < NEIGHBOURS / 2 ? way : way + 1, x = cell / 9 - 1, y = cell / 3 % 3 - 1, z = cell % 3 - 1;
        MPI_Cart_rank(grid, (int[]){here[0] + x, here[1] + y, here[2] + z}, &peers[way]);
        lens[way] = x * x + y * y + z * z == 1 ? LONGEST : 8;
        printf("local rank %d takes a lane to %d\n", rank, peers[way]);
    }
    for (int step = 0; step < STEPS; step++) {
        for (int way = 0; way < NEIGHBOURS; way++) {
            MPI_Irecv(in[way], lens[way], MPI_CHAR, peers[way], NEIGHBOURS - 1 - way, grid, &requests[way]);
            fill(out[way], lens[way], step + rank);
            MPI_Isend(out[way], lens[way], MPI_CHAR, peers[way], way, grid, &requests[NEIGHBOURS + way]);
        }
        MPI_Waitall(2 * NEIGHBOURS, requests, (MPI_Status[2 * NEIGHBOURS]){0});
        for (int way = 0; way < NEIGHBOURS; way++) CHECK_FILLED(in[way], lens[way], step + peers[way]);
        if (step % 10) continue;
        int sum = 1;
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, grid);
        CHECK_EQ(sum, size);
    }
    MPI_Comm_free(&grid);
    return finish();
}
