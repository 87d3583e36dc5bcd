// A call that ends a session, a connection or the world has completed the freed requests that belong to it: their buffers
// are the program's again, and what was sent arrives even if the process ends at once.
// ours: MPICH 4.0 does not complete them all.
// ranks: 2
// variant: MPIR_CVAR_UNEXPECTED_LIMIT=1m
#include "progress/away.h"

enum { BYTES = 1 << 20, SHORT = 8192, COUNT = 100 };

// Rank 0 sends, and rank 1 receives once rank 0 is about to end. Both free their requests.
static char *start_transfers(MPI_Comm comm, int round) {
    char *buffer = allocate(BYTES + COUNT * SHORT);
    MPI_Request request;
    if (rank == 0) fill(buffer, BYTES + COUNT * SHORT, round);
    else stay_away_until("ending", round), usleep(20000);
    for (int at = 0; at <= COUNT; at++) {
        int length = at < COUNT ? SHORT : BYTES;
        if (rank == 0 && at < COUNT) MPI_Send(buffer + at * SHORT, length, MPI_BYTE, 1, 0, comm);
        if (rank == 0 && at == COUNT) MPI_Isend(buffer + at * SHORT, length, MPI_BYTE, 1, 0, comm, &request);
        if (rank == 1) MPI_Irecv(buffer + at * SHORT, length, MPI_BYTE, 0, 0, comm, &request);
        if (rank == 1 || at == COUNT) MPI_Request_free(&request);
    }
    if (rank == 0) tell("ending", round);
    return buffer;
}

static void check_transfers(char *buffer, int round) {
    if (rank == 0) memset(buffer, 0, BYTES + COUNT * SHORT);
    else CHECK_FILLED(buffer, BYTES + COUNT * SHORT, round);
}

int main(void) {
    MPI_Comm comm;
    start_with(MPI_THREAD_MULTIPLE);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    char *buffer = start_transfers(comm, 0);
    MPI_Comm_disconnect(&comm);
    check_transfers(buffer, 0);
#if MPI_VERSION >= 4
    MPI_Session sessions[2];
    MPI_Comm comms[2];
    for (int at = 0; at < 2; at++) {
        MPI_Group group;
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, sessions + at);
        MPI_Group_from_session_pset(sessions[at], "mpi://WORLD", &group);
        MPI_Comm_create_from_group(group, "endings", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, comms + at);
        MPI_Group_free(&group);
    }
    // One session's end does not wait for another's requests.
    MPI_Request request;
    if (rank == 0) MPI_Issend(NULL, 0, MPI_BYTE, 1, 1, comms[1], &request), MPI_Request_free(&request);
    buffer = start_transfers(comms[0], 1);
    MPI_Comm_free(comms);
    MPI_Session_finalize(sessions);
    check_transfers(buffer, 1);
    MPI_Finalize();
    if (rank == 1) MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, comms[1], MPI_STATUS_IGNORE);
    buffer = start_transfers(comms[1], 2);
    MPI_Comm_free(comms + 1);
    MPI_Session_finalize(sessions + 1);
    // With a network, the ranks close it together in an exit handler.
    if (rank == 0 && !getenv("UCX_NET_DEVICES") && !getenv("MPIR_CVAR_NOLOCAL")) _exit(0);
    check_transfers(buffer, 2);
    return 0;
#else
    return finish();
#endif
}
