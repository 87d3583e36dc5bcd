// The first session comes after MPI_Finalize. A send that is left at its end still arrives, though its sender exits.
// ours: MPICH 4.0 cannot start again.
#include "progress/away.h"

int main(void) {
    static char bytes[30000];
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    start();
    MPI_Finalize();
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "late", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    if (rank == 0) {
        MPI_Send(fill(bytes, sizeof bytes, 1), sizeof bytes, MPI_BYTE, 1, 0, comm);
        MPI_Session_finalize(&session);
        tell("ended", 0);
        return 0;
    }
    stay_away_until("ended", 0);
    MPI_Recv(bytes, sizeof bytes, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
    CHECK_FILLED(bytes, sizeof bytes, 1);
    return MPI_Session_finalize(&session);
}
