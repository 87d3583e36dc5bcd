// A master spawns one worker after another. Each sends a long result and ends, at any time around the next spawn.
// ours: Debian's MPICH cannot spawn.
// ranks: 1
// variant: MPIR_CVAR_ASYNC_PROGRESS=0
#include "check.h"

enum { BYTES = 200000, WORKERS = 18 };

int main(int count, char **words) {
    static char result[BYTES];
    MPI_Comm other;
    start();
    MPI_Comm_get_parent(&other);
    if (other != MPI_COMM_NULL) {
        CHECK_EQ(count, 2);
        fill(result, BYTES, atoi(words[1]));
        MPI_Send(result, BYTES, MPI_BYTE, 0, 0, other);
        MPI_Comm_free(&other);
        return finish();
    }
    for (int worker = 0; worker < WORKERS; worker++) {
        char number[12];
        sprintf(number, "%d", worker);
        MPI_Comm_spawn(words[0], (char *[]){number, NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other, MPI_ERRCODES_IGNORE);
        usleep(3000);
        MPI_Recv(result, BYTES, MPI_BYTE, 0, 0, other, MPI_STATUS_IGNORE);
        CHECK_FILLED(result, BYTES, worker);
        MPI_Comm_free(&other);
        usleep(100 << worker % 9);
    }
    return finish();
}
