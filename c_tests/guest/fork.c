// A forked child has memory of its own, may ask about objects, cannot communicate, and does its parent's job no harm.
// ours: other MPIs promise none of this.
#include <pthread.h>
#include <sys/wait.h>

#include "check.h"

static void await(pid_t child, int expected) {
    int status = -1;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK(WIFEXITED(status));
    CHECK_EQ(WEXITSTATUS(status), expected);
}

static void memory_is_copied(size_t bytes) {
    char *block, *more, word = 0;
    int go[2];
    CHECK(!pipe(go));
    MPI_Alloc_mem(bytes, MPI_INFO_NULL, &block);
    // The first half is never touched before the fork.
    fill(block + bytes / 2, bytes / 2, 1);
    pid_t child = fork();
    if (!child) {
        CHECK_EQ(read(go[0], &word, 1), 1);
        CHECK_FILLED(block + bytes / 2, bytes / 2, 1);
        fill(block, bytes, 3);
        MPI_Free_mem(block);
        MPI_Alloc_mem(bytes, MPI_INFO_NULL, &more);
        fill(more, bytes, 4);
        _exit(0);
    }
    fill(block, bytes, 2);
    MPI_Alloc_mem(bytes, MPI_INFO_NULL, &more);
    fill(more, bytes, 5);
    CHECK_EQ(write(go[1], &word, 1), 1);
    await(child, 0);
    CHECK_FILLED(block, bytes, 2);
    CHECK_FILLED(more, bytes, 5);
    MPI_Free_mem(block);
    MPI_Free_mem(more);
}

static void *ask_in_a_child(void *comm) {
    pid_t child = fork();
    if (!child) {
        int found = -1, *bound;
        alarm(20);
        CHECK(!MPI_Comm_rank(*(MPI_Comm *)comm, &found) && found == rank);
        CHECK(!MPI_Type_size(MPI_DOUBLE, &found) && found == 8);
        CHECK(!MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &bound, &found) && found);
        CHECK_ERROR(MPI_Send(&found, 1, MPI_INT, !rank, 0, *(MPI_Comm *)comm), MPI_ERR_OTHER);
        CHECK_EQ(MPI_Comm_free(comm), MPI_SUCCESS);
        CHECK_EQ(MPI_Finalize(), MPI_SUCCESS);
        exit(7);
    }
    await(child, 7);
    return NULL;
}

int main(void) {
    enum { COUNT = 1 << 18 };
    static double ones[COUNT], sums[COUNT];
    MPI_Comm comm;
    start_with(MPI_THREAD_MULTIPLE);
    for (size_t bytes = 64; bytes <= 32 << 20; bytes *= 64) memory_is_copied(bytes);

    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (int at = 0; at < COUNT; at++) ones[at] = 1;
    for (int round = 0; round < 20; round++) {
        MPI_Request request;
        pthread_t thread;
        MPI_Iallreduce(ones, sums, COUNT, MPI_DOUBLE, MPI_SUM, comm, &request);
        usleep(50 * round);
        if (round < 10) ask_in_a_child(&comm);
        else pthread_create(&thread, NULL, ask_in_a_child, &comm);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        if (round >= 10) pthread_join(thread, NULL);
        CHECK_EQ(sums[COUNT - 1 - round], size);
    }

    // A fatal error ends the child alone.
    pid_t child = fork();
    if (!child) _exit(MPI_Barrier(MPI_COMM_WORLD) ? 100 : 0);
    await(child, MPI_ERR_OTHER);
    int any = 1;
    MPI_Barrier(comm);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &any, MPI_STATUS_IGNORE);
    CHECK(!any);
    return finish();
}
