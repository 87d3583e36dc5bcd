// Messages on both sides of every protocol's threshold arrive whole, expected or not, in each mode.
// ranks: 1 2
// variant: UCX_RNDV_THRESH=0
// variant: MPIR_CVAR_CH4_CMA_ENABLE=0 UCX_RNDV_THRESH=inf
// variant: MPIR_CVAR_ASYNC_PROGRESS=0 MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT=1
#include "check.h"

typedef int Start(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

int main(void) {
    static const int sizes[] = {0, 1, 8, 31, 32, 33, 64, 65, 96, 97, 1024, 16383, 16384, 16385, 65536, 65537, 300001, 3 << 20};
    Start *modes[] = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend};
    start();
    int peer = size - 1 - rank, room = (3 << 20) + 8, seed = 0, attached = 2 * (room + MPI_BSEND_OVERHEAD);
    char *out = allocate(room), *in = allocate(room), *spare = allocate(attached);
    MPI_Buffer_attach(spare, attached);
    for (int at = 0; at < LENGTH(sizes); at++)
        for (int mode = 0; mode < LENGTH(modes); mode++)
            for (int expected = modes[mode] == MPI_Irsend; expected < 2; expected++, seed += 2) {
                MPI_Request requests[2];
                MPI_Status statuses[2];
                int bytes = sizes[at];
                in[bytes] = 77;
                if (expected) MPI_Irecv(in, room, MPI_BYTE, peer, seed, MPI_COMM_WORLD, &requests[0]);
                MPI_Barrier(MPI_COMM_WORLD);
                modes[mode](fill(out, bytes, seed + rank), bytes, MPI_BYTE, peer, seed, MPI_COMM_WORLD, &requests[1]);
                if (!expected) {
                    MPI_Probe(peer, seed, MPI_COMM_WORLD, statuses);
                    CHECK_EQ(count_of(statuses, MPI_BYTE), bytes);
                    MPI_Irecv(in, room, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &requests[0]);
                }
                MPI_Waitall(2, requests, statuses);
                CHECK_FILLED(in, bytes, seed + peer);
                CHECK(in[bytes] == 77 && statuses[0].MPI_SOURCE == peer && statuses[0].MPI_TAG == seed);
                CHECK_EQ(count_of(statuses, MPI_BYTE), bytes);
            }
    // Enough large round trips for both ways of moving them to be tried.
    for (int turn = 0; turn < 40 && size == 2; turn++) {
        if (turn % 2 == rank) MPI_Send(fill(out, 200003, turn), 200003, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
        else MPI_Recv(in, room, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (turn % 2 != rank) CHECK_FILLED(in, 200003, turn);
    }
    void *detached;
    MPI_Buffer_detach(&detached, &room);
    CHECK(detached == spare && room == attached);
    return finish();
}
