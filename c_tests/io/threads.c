// Threads that write through one file pointer overwrite nothing.
// ranks: 1
// ours: ROMIO moves the pointer after the access.
#include "check.h"
#include <pthread.h>

enum { THREADS = 4, WRITES = 500 };
static MPI_File file;

static void *write_own_number(void *number) {
    for (int i = 0; i < WRITES; i++) MPI_File_write(file, number, 1, MPI_INT, MPI_STATUS_IGNORE);
    return NULL;
}

int main(void) {
    int provided, numbers[THREADS], counts[THREADS] = {0}, stored[THREADS * WRITES];
    pthread_t threads[THREADS];
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_File_open(MPI_COMM_SELF, "numbers", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    for (int t = 0; t < THREADS; t++) numbers[t] = t, pthread_create(&threads[t], NULL, write_own_number, &numbers[t]);
    for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
    MPI_Offset size;
    MPI_File_get_size(file, &size);
    CHECK_EQ(size, sizeof stored);
    MPI_File_read_at(file, 0, stored, THREADS * WRITES, MPI_INT, MPI_STATUS_IGNORE);
    for (int i = 0; i < THREADS * WRITES; i++) counts[stored[i] % THREADS]++;
    for (int t = 0; t < THREADS; t++) CHECK_EQ(counts[t], WRITES);
    MPI_File_close(&file);
    return finish();
}
