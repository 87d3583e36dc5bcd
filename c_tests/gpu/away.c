// Messages and a reduction in GPU memory arrive while both ranks stay out of MPI.
// ours: it is a promise of ours.
// flags: -ldl
#include "../progress/away.h"
#include "gpu.h"

int main(void) {
    enum { MOST = 3 << 20 };
    MPI_Request requests[2];
    start_gpu(MPI_THREAD_SINGLE);
    EACH(round, 9) {
        int len = (int[]){8, 30000, MOST}[round % 3], reduces = round >= 6;
        char *out = allocate_as(round == 3 ? HOST : round > 3 ? POOLED : DEVICE, len), *in = allocate_as(DEVICE, len);
        upload(out, len, reduces ? round : round + rank), upload(in, len, 99);
        requests[1] = MPI_REQUEST_NULL;
        if (reduces) MPI_Iallreduce(out, in, len, MPI_BYTE, MPI_BOR, WORLD, requests);
        else MPI_Irecv(in, len, MPI_BYTE, !rank, 0, WORLD, requests), MPI_Isend(out, len, MPI_BYTE, !rank, 0, WORLD, requests + 1);
        while (first_unfilled(download(in, len), len, reduces ? round : round + !rank) < (size_t)len) usleep(500);
        tell(rank ? "second" : "first", round), stay_away_until(rank ? "first" : "second", round);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    return finish();
}
