// With threads, a window has an endpoint of its own. If one rank cannot map that, all get an error.
// ours: the endpoints are ours.
// once: only a job on one node has several.
// ranks: 3
#include <sys/resource.h>

#include "scale/usage.h"

int main(void) {
    struct rlimit original;
    MPI_Win win;
    if (getenv("WRAP") && *getenv("WRAP")) skip("a tool needs address space of its own");
    start_with(MPI_THREAD_MULTIPLE);
    return_errors();
    CHECK(!getrlimit(RLIMIT_AS, &original));
    if (rank == 1) CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){(kib("VmSize:") + 2000) << 10, original.rlim_max}));
    CHECK_ERROR(MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_ERR_NO_MEM);
    CHECK(!setrlimit(RLIMIT_AS, &original));
    CHECK(!MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win) && !MPI_Win_free(&win));
    return finish();
}
