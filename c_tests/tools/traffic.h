// A correct program that uses every way in which bytes reach a rank, and branches on them. The scripts here build it.
#include <pthread.h>

#include "check.h"

enum { MOST = 1 << 20 };

// The receivers' memory is fresh from malloc, so a tool knows it only by what it has seen written there.
static void messages(int bytes) {
    MPI_Request request;
    for (int round = 0; round < 4; round++) {
        char *data = malloc(bytes);
        if (rank == 0) MPI_Send(fill(data, bytes, round), bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        if (rank == 1) {
            MPI_Irecv(data, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
            // In these rounds the progress thread, or the sender, moves the bytes.
            if (round % 2) usleep(2000);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
        CHECK_FILLED(data, bytes, round);
        free(data);
    }
}

// Padding is sent too. The answer may come back through the memory that it went out in.
static void padding(int bytes) {
    for (int round = 0; round < 8; round++) {
        char *data = malloc(bytes);
        if (rank == 0) MPI_Send(data, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(data, bytes, MPI_BYTE, rank == 0 ? 1 : 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(fill(data, bytes, round), bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
        CHECK_FILLED(data, bytes, round);
        free(data);
    }
}

static void one_sided(int bytes) {
    MPI_Win window;
    char *exposed = malloc(bytes), *mine = fill(malloc(bytes), bytes, rank), *fetched = malloc(bytes);
    MPI_Win_create(exposed, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1 - rank, 0, window);
    MPI_Put(mine, bytes, MPI_BYTE, 1 - rank, 0, bytes, MPI_BYTE, window);
    MPI_Win_unlock(1 - rank, window);
    MPI_Win_fence(0, window);
    MPI_Get(fetched, bytes, MPI_BYTE, 1 - rank, 0, bytes, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    CHECK_FILLED(exposed, bytes, 1 - rank);
    CHECK_FILLED(fetched, bytes, rank);
    MPI_Win_free(&window);
    free(exposed), free(mine), free(fetched);
}

// What the library keeps for a thread is no leak when that ends.
static void *use_file(void *unused) {
    MPI_File file;
    CHECK_EQ(MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_File_close(&file);
    return unused;
}

int main(void) {
    pthread_t thread;
    start_with(MPI_THREAD_SERIALIZED);
    CHECK(pthread_create(&thread, NULL, use_file, NULL) == 0 && pthread_join(thread, NULL) == 0);
    for (int bytes = 16; bytes <= MOST; bytes *= 16) messages(bytes), padding(bytes), one_sided(bytes);
    return finish();
}
