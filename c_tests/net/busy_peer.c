// For `busy_peer.sh`: rank 0 stays out of MPI until the file `go.0` exists, while the others send it more than fits.
#include "progress/away.h"

int main(void) {
    enum { MESSAGES = 200, BYTES = 4000 };
    static char data[BYTES];
    start();
    if (rank == 0) stay_away_until("go", 0);
    else tell("sending", rank);
    for (int at = 0; at < MESSAGES; at++) {
        if (rank > 0) MPI_Send(fill(data, BYTES, at + rank), BYTES, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
        for (int from = 1; rank == 0 && from < size; from++) {
            MPI_Recv(data, BYTES, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK_FILLED(data, BYTES, at + from);
        }
    }
    return finish();
}
