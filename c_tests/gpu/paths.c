// Each kind of message takes the copies that it should, and a mapping never outlives its allocation's address.
// ours: the paths are ours.
// flags: -ldl
#include "gpu.h"

enum { LONG = 4 << 20 };

static void pass(void *memory, int count, MPI_Datatype type) {
    MPI_Barrier(WORLD);
    counted("stand_in_copies"), counted("stand_in_pageable_copies"), counted("stand_in_device_copies");
    if (rank == 0) MPI_Send(memory, count, type, 1, 0, WORLD);
    else MPI_Recv(memory, count, type, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

int main(void) {
    MPI_Datatype columns;
    start_gpu(MPI_THREAD_SINGLE);
    char *memory = allocate_as(DEVICE, LONG);
    int is_near = !getenv("MPIR_CVAR_NOLOCAL") && !getenv("MPIR_CVAR_NUM_CLIQUES"), maps = is_near && rank == 1;
    pass(memory, 4000, MPI_CHAR);
    CHECK_COUNT(copies, 1, 1);
    MPI_Type_vector(1000, 4, 4096, MPI_CHAR, &columns), MPI_Type_commit(&columns);
    pass(memory, 1, columns);
    CHECK_COUNT(copies, 1, 1);

    // The new allocation has the old one's address.
    EACH(round, 3) {
        EACH(again, 2) {
            pass(rank ? memory : upload(memory, LONG, 2 * round + again), LONG, MPI_CHAR);
            CHECK_FILLED(download(memory, LONG), LONG, 2 * round + again);
            CHECK_COUNT(copies, is_near ? maps : 8, is_near ? maps : 8);
            CHECK_COUNT(device_copies, maps, maps);
            CHECK_COUNT(pageable_copies, 0, 0);
            CHECK_COUNT(opens, maps && !again, maps && !again);
            CHECK_COUNT(closes, maps && !again && round, maps && !again && round);
        }
        if (rank == 0) CU(cuMemFree_v2, (CUdeviceptr)memory);
        if (rank == 0) memory = allocate_as(DEVICE, LONG);
    }
    EACH(block, 20) pass(rank ? memory : allocate_as(DEVICE, 100000), 100000, MPI_CHAR);
    CHECK_COUNT(closes, 5 * maps, 5 * maps);

    // A reset takes our streams and pinned memory with it.
    MPI_Barrier(WORLD);
    CU(cuDevicePrimaryCtxReset_v2, 0);
    use_device(0);
    pass(memory = upload(allocate_as(POOLED, LONG), LONG, rank), LONG, MPI_CHAR);
    CHECK_FILLED(download(memory, LONG), LONG, 0);
    CHECK_COUNT(copies, 8, 8);
    MPI_Type_free(&columns);
    return finish();
}
