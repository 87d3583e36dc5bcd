// A long message has the bytes of the pages that its buffer has now, however they have changed since the last one.
#include <sys/mman.h>
#include <sys/wait.h>

#include "check.h"

enum { BYTES = 1 << 20, ACCESS = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

// Sends both ways, once with the receive posted first and once with the send.
static void exchange(char *buffer) {
    static int seed;
    for (int turn = 0; turn < 4; turn++, seed++) {
        MPI_Request request;
        int is_sender = rank == turn % 2, sends_first = turn / 2;
        if (is_sender != sends_first) MPI_Barrier(MPI_COMM_WORLD);
        if (is_sender) MPI_Isend(fill(buffer, BYTES, seed), BYTES, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, &request);
        else MPI_Irecv(buffer, BYTES, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, &request);
        if (is_sender == sends_first) MPI_Barrier(MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_FILLED(buffer, BYTES, seed);
    }
}

int main(void) {
    start();
    char *mapping = mmap(NULL, 3 * BYTES, ACCESS, ANONYMOUS, -1, 0), *buffer = mapping + BYTES;
    exchange(buffer);
    CHECK(mmap(buffer, BYTES, ACCESS, ANONYMOUS | MAP_FIXED, -1, 0) == buffer);
    exchange(buffer);
    CHECK(!munmap(buffer + 65536, 65536) && mmap(buffer + 65536, 65536, ACCESS, ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
    exchange(buffer);
    CHECK(!madvise(buffer + BYTES / 2, BYTES / 2, MADV_DONTNEED));
    exchange(buffer);

    // A mapping of which a part has been sent can still be moved whole.
    char *other = mmap(NULL, 3 * BYTES, ACCESS, ANONYMOUS, -1, 0);
    exchange(other + BYTES);
#ifdef UNDERWAY // UCX's hook in `mremap` drops the new address.
    CHECK(mremap(other, 3 * BYTES, 3 * BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, mapping) == mapping);
#endif
    exchange(buffer);

    // The child keeps its copy until the parent has received into its own.
    int ends[2], status;
    CHECK(!pipe(ends));
    fill(buffer, BYTES, 1000);
    pid_t child = fork();
    if (!child) _exit(read(ends[0], &status, 1) != 1 || first_unfilled(buffer, BYTES, 1000) < BYTES || munmap(buffer, BYTES));
    exchange(buffer);
    CHECK(write(ends[1], "", 1) == 1 && waitpid(child, &status, 0) == child && status == 0);

    char *shared = mmap(NULL, BYTES, ACCESS, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    exchange(shared);
    CHECK(!madvise(shared, BYTES, MADV_REMOVE));
    exchange(shared);

    for (int round = 0; round < 2; round++) {
        char *top = sbrk(BYTES + 65536);
        CHECK(top != (char *)-1);
        exchange(top + 65536);
        // Unless `malloc` has moved the break meanwhile, the next round gets new pages at the same address.
        if (sbrk(0) == top + BYTES + 65536) CHECK(!brk(top));
        MPI_Alloc_mem(BYTES << 7 * round, MPI_INFO_NULL, &other);
        exchange(other);
        MPI_Free_mem(other);
    }
    return finish();
}
