// For `repeated.sh`: rank 0 sends one buffer again and again. The arguments are its bytes, how often, and its kind of memory.
#include "check.h"

static char fixed[1 << 20];

int main(int count, char **words) {
    CHECK_EQ(count, 4);
    start();
    int bytes = atoi(words[1]), rounds = atoi(words[2]);
    char *buffer = strcmp(words[3], "static") ? allocate(bytes) : fixed;
    if (!strcmp(words[3], "mpi")) MPI_Alloc_mem(bytes, MPI_INFO_NULL, &buffer);
    MPI_Request request;
    int is_persistent = !strcmp(words[3], "persistent");
    if (is_persistent && rank == 0) MPI_Send_init(buffer, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
    if (is_persistent && rank == 1) MPI_Recv_init(buffer, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
    for (int round = 0; round < rounds; round++) {
        if (rank == 0) buffer[0] = buffer[bytes - 1] = round;
        if (is_persistent) MPI_Start(&request), MPI_Wait(&request, MPI_STATUS_IGNORE);
        else if (rank == 0) MPI_Send(buffer, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        else MPI_Recv(buffer, bytes, MPI_BYTE, round % 2 ? MPI_ANY_SOURCE : 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(buffer[0] == (char)round && buffer[bytes - 1] == (char)round);
    }
    if (is_persistent) MPI_Request_free(&request);
    return finish();
}
