// Long messages between GPUs of two nodes. The argument is `direct` if the network takes the memory, `staged` if it is not
// asked to, and `refused` if it is offered a dma-buf in vain. direct.sh runs it.
// flags: -ldl
#include <dirent.h>

#include "gpu.h"

enum { LONG = 120000 };

static int count_descriptors(void) {
    struct dirent **entries;
    return scandir("/proc/self/fd", &entries, NULL, NULL);
}

static void pass(enum kind from, enum kind to, int len, int is_direct) {
    char *memory = upload(allocate_as(rank ? to : from, len + 1) + 1, len, rank + len);
    start_counting();
    if (rank == 0) MPI_Send(memory, len, MPI_CHAR, 1, 0, WORLD);
    else MPI_Recv(memory, len, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
    int is_staged = (rank ? to : from) != HOST && !is_direct;
    CHECK_COUNT(copies, is_staged, 4 * is_staged);
    CHECK_FILLED(download(memory, len), len, len);
}

int main(int argc, char **argv) {
    CHECK_EQ(argc, 2);
    int is_direct = !strcmp(argv[1], "direct"), is_refused = !strcmp(argv[1], "refused");
    start_gpu(MPI_THREAD_SINGLE);
    pass(DEVICE, DEVICE, 100, 0);
    int descriptors = count_descriptors();
    pass(DEVICE, DEVICE, LONG, is_direct);
    CHECK_COUNT(dma_bufs, is_refused && rank == 1, is_refused);
    // The stand-in has one for each allocation.
    if (is_refused) CHECK_EQ(count_descriptors(), descriptors + 1);
    pass(HOST, DEVICE, LONG, is_direct), pass(DEVICE, HOST, LONG, is_direct);
    // The driver says that a network cannot reach these.
    pass(POOLED, MANAGED, LONG, 0);
    return finish();
}
