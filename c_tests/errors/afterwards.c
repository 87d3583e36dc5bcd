// An operation that meets its timeout is over: its buffer is the program's again, and the call can be tried again.
// ours: the timeout is ours.
// ranks: 2
// env: MPIR_CVAR_PROGRESS_TIMEOUT=1
// once: it waits for seconds.
// variant: MPIR_CVAR_NOLOCAL=1 UCX_NET_DEVICES=lo
#include <pthread.h>

#include "progress/away.h"

enum { BYTES = 200000, SIDES = 10 };
static MPI_Comm comms[SIDES];
static MPI_Win windows[SIDES];

// Rank 0 calls it with `fails`, while rank 1 stays away. Then both call it without.
typedef void operation(MPI_Comm comm, MPI_Win window, char *buffer, int fails);

static void expect(int code, int fails) {
    if (fails) CHECK_ERROR(code, MPI_ERR_OTHER);
    else CHECK_EQ(code, MPI_SUCCESS);
}

static void receive(MPI_Comm comm, MPI_Win window, char *buffer, int fails) {
    (void)window;
    if (rank == 0) expect(MPI_Recv(buffer, BYTES, MPI_BYTE, 1, 0, comm, MPI_STATUS_IGNORE), fails);
    else MPI_Send(fill(buffer, BYTES, 1), BYTES, MPI_BYTE, 0, 0, comm);
    if (!fails) CHECK_FILLED(buffer, BYTES, 1);
}

static void send(MPI_Comm comm, MPI_Win window, char *buffer, int fails) {
    (void)window;
    if (rank == 0) expect(MPI_Send(fails ? buffer : fill(buffer, BYTES, 2), BYTES, MPI_BYTE, 1, 0, comm), fails);
    else MPI_Recv(buffer, BYTES, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
    if (!fails) CHECK_FILLED(buffer, BYTES, 2);
}

static void probe(MPI_Comm comm, MPI_Win window, char *buffer, int fails) {
    if (rank == 0) expect(MPI_Probe(1, 0, comm, MPI_STATUS_IGNORE), fails);
    if (!fails) receive(comm, window, buffer, 0);
}

static void wait_any(MPI_Comm comm, MPI_Win window, char *buffer, int fails) {
    MPI_Request requests[2];
    int index = -1;
    if (!fails) return receive(comm, window, buffer, 0);
    MPI_Irecv(buffer, BYTES, MPI_BYTE, 1, 0, comm, requests);
    MPI_Irecv(NULL, 0, MPI_BYTE, 1, 1, comm, requests + 1);
    expect(MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE), 1);
    CHECK(index == 0 && requests[0] == MPI_REQUEST_NULL);
    MPI_Cancel(requests + 1);
    CHECK_EQ(MPI_Wait(requests + 1, MPI_STATUS_IGNORE), MPI_SUCCESS);
}

static void persistent(MPI_Comm comm, MPI_Win window, char *buffer, int fails) {
    static MPI_Request request;
    if (rank == 1) return receive(comm, window, buffer, 0);
    if (fails) MPI_Recv_init(buffer, BYTES, MPI_BYTE, 1, 0, comm, &request);
    MPI_Start(&request);
    expect(MPI_Wait(&request, MPI_STATUS_IGNORE), fails);
    if (fails) return;
    CHECK_FILLED(buffer, BYTES, 1);
    MPI_Request_free(&request);
}

// Rank 1 makes the call that rank 0 has given up, which sends at once, and then both make the next.
static void broadcast(MPI_Comm comm, MPI_Win window, char *buffer, int fails) {
    (void)window;
    if (rank == 1) MPI_Bcast(fill(buffer, 8, 9), 8, MPI_BYTE, 1, comm);
    expect(MPI_Bcast(rank ? fill(buffer, 8, 3) : buffer, 8, MPI_BYTE, 1, comm), fails);
    if (!fails) CHECK_FILLED(buffer, 8, 3);
}

static void nonblocking(MPI_Comm comm, MPI_Win window, char *buffer, int fails) {
    MPI_Request request;
    (void)window;
    for (int turn = 0; turn <= rank; turn++) {
        MPI_Ibcast(rank ? fill(buffer, 8, 5 - turn) : buffer, 8, MPI_BYTE, 1, comm, &request);
        expect(MPI_Wait(&request, MPI_STATUS_IGNORE), fails);
    }
    if (!fails) CHECK_FILLED(buffer, 8, 4);
}

// Rank 1 holds the lock from the start.
static void locked(MPI_Comm comm, MPI_Win window, char *buffer, int fails) {
    (void)comm;
    if (rank == 1) MPI_Win_unlock(1, window);
    int code = MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    if (!code) code = MPI_Get(buffer, 8, MPI_BYTE, 1, 0, 8, MPI_BYTE, window);
    if (!code) code = MPI_Win_unlock(1, window);
    expect(code, fails);
    if (!fails) CHECK_FILLED(buffer, 8, 6);
}

static void buffered(MPI_Comm comm, MPI_Win window, char *buffer, int fails) {
    void *attached;
    int length;
    if (!fails) return send(comm, window, buffer, 0);
    MPI_Buffer_attach(allocate(2 * BYTES), 2 * BYTES);
    MPI_Bsend(buffer, BYTES, MPI_BYTE, 1, 0, comm);
    expect(MPI_Buffer_detach(&attached, &length), 1);
    CHECK_EQ(MPI_Buffer_detach(&attached, &length), MPI_SUCCESS);
    free(attached);
}

static int query(void *state, MPI_Status *status) { return (void)state, (void)status, MPI_SUCCESS; }
static int release(void *state) { return ++*(int *)state, MPI_SUCCESS; }
static int cancel(void *state, int complete) { return (void)state, (void)complete, MPI_SUCCESS; }

static void generalized(MPI_Comm comm, MPI_Win window, char *buffer, int fails) {
    MPI_Request request, copy;
    int freed = 0;
    (void)comm, (void)window, (void)buffer;
    if (!fails) return;
    MPI_Grequest_start(query, release, cancel, &freed, &request);
    copy = request;
    expect(MPI_Wait(&request, MPI_STATUS_IGNORE), 1);
    CHECK_EQ(freed, 0);
    MPI_Grequest_complete(copy);
    CHECK_EQ(freed, 1);
}

static operation *const operations[SIDES] = {receive,   send,        probe,  wait_any, persistent,
                                             broadcast, nonblocking, locked, buffered, generalized};
static char buffers[SIDES][BYTES];

static void *fail_one(void *number) {
    intptr_t at = (intptr_t)number;
    operations[at](comms[at], windows[at], buffers[at], 1);
    fill(buffers[at], BYTES, 77);
    return NULL;
}

int main(void) {
    pthread_t threads[SIDES];
    start_with(MPI_THREAD_MULTIPLE);
    return_errors();
    for (int at = 0; at < SIDES; at++) {
        char *memory;
        MPI_Comm_dup(MPI_COMM_WORLD, comms + at);
        if (operations[at] != locked) continue;
        MPI_Win_allocate(8, 1, MPI_INFO_NULL, comms[at], &memory, windows + at);
        MPI_Win_set_errhandler(windows[at], MPI_ERRORS_RETURN);
        if (rank == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, windows[at]);
        fill(memory, 8, 6);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        for (intptr_t at = 0; at < SIDES; at++) pthread_create(threads + at, NULL, fail_one, (void *)at);
        for (int at = 0; at < SIDES; at++) pthread_join(threads[at], NULL);
        tell("failed", 0);
    }
    stay_away_until("failed", 0);
    for (int at = 0; at < SIDES; at++) {
        // A failed receive that were still posted would take the message, and leave this one to its timeout.
        operations[at](comms[at], windows[at], rank == 0 && operations[at] == persistent ? buffers[at] : allocate(BYTES), 0);
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0 && operations[at] != persistent) CHECK_FILLED(buffers[at], BYTES, 77);
        if (operations[at] == locked) CHECK_EQ(MPI_Win_free(windows + at), MPI_SUCCESS);
        CHECK_EQ(MPI_Comm_free(comms + at), MPI_SUCCESS);
    }
    return finish();
}
