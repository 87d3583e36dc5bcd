// A program that asks for threads has its communicators at different endpoints. One thread may still use them together.
// ours: it waits for progress that other libraries do not make.
// ranks: 2 3
// variant: ONLY_FIRST_HAS_THREADS=1
// variant: MPIR_CVAR_RMA_FORCE_MESSAGES=1
#include "progress/away.h"

enum { COMMS = 9, LONG = 1 << 20 };
static MPI_Comm comms[COMMS];
static int left, right;

static void complete(int how, int count, MPI_Request *requests) {
    int flag = 0, index, indices[2 * COMMS], done = 0;
    if (how == 0) MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    while (how == 1 && !flag) MPI_Testall(count, requests, &flag, MPI_STATUSES_IGNORE);
    for (; how == 2 && done < count; done++) MPI_Waitany(count, requests, &index, MPI_STATUS_IGNORE);
    for (; how == 3 && done < count; done += index) MPI_Waitsome(count, requests, &index, indices, MPI_STATUSES_IGNORE);
    for (; how == 4 && done < count; done += flag) MPI_Testany(count, requests, &index, &flag, MPI_STATUS_IGNORE);
    MPI_Testany(count, requests, &index, &flag, MPI_STATUS_IGNORE);
    CHECK(flag && index == MPI_UNDEFINED);
}

static void requests_of_many_communicators(void) {
    MPI_Request requests[2 * COMMS];
    char *in = allocate(COMMS * LONG), *out = allocate(COMMS * LONG);
    for (int at = 0; at < COMMS; at++) {
        MPI_Recv_init(in + at * LONG, LONG, MPI_BYTE, left, 0, comms[at], requests + at);
        MPI_Ssend_init(out + at * LONG, LONG >> 2 * at, MPI_BYTE, right, 0, comms[at], requests + COMMS + at);
    }
    for (int how = 0; how < 5; how++) {
        for (int at = 0; at < COMMS; at++) fill(out + at * LONG, LONG >> 2 * at, how + at);
        if (rank == how % size) usleep(5000);
        MPI_Startall(2 * COMMS, requests);
        complete(how, 2 * COMMS, requests);
        for (int at = 0; at < COMMS; at++) CHECK_FILLED(in + at * LONG, LONG >> 2 * at, how + at);
    }
    for (int at = 0; at < 2 * COMMS; at++) MPI_Request_free(requests + at);
}

static void an_error_finds_its_communicator(void) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int in[2], out[2] = {0};
    MPI_Comm_set_errhandler(comms[2], MPI_ERRORS_RETURN);
    for (int at = 0; at < 2; at++) MPI_Irecv(in + at, 1, MPI_INT, left, 1, comms[1 + at], requests + at);
    for (int at = 0; at < 2; at++) MPI_Send(out, 1 + at, MPI_INT, right, 1, comms[1 + at]);
    CHECK_EQ(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK_EQ(statuses[0].MPI_ERROR, MPI_SUCCESS);
    CHECK_ERROR(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE);
}

static void one_buffer_serves_all(void) {
    char *data = fill(allocate(LONG), LONG, 3), *in = allocate(LONG), *buffer = allocate(2 * (LONG + MPI_BSEND_OVERHEAD));
    MPI_Request flush;
    int bytes;
    MPI_Buffer_attach(buffer, 2 * (LONG + MPI_BSEND_OVERHEAD));
    for (int at = 1; at < 3; at++) MPI_Bsend(data, LONG, MPI_BYTE, right, 2, comms[at]);
    CHECK_ERROR(MPI_Bsend(data, LONG, MPI_BYTE, right, 2, comms[2]), MPI_ERR_BUFFER);
    MPI_Buffer_iflush(&flush);
    MPI_Barrier(comms[0]);
    for (int at = 1; at < 3; at++) MPI_Recv(memset(in, 0, LONG), LONG, MPI_BYTE, left, 2, comms[at], MPI_STATUS_IGNORE);
    CHECK_FILLED(in, LONG, 3);
    MPI_Wait(&flush, MPI_STATUS_IGNORE);
    MPI_Buffer_detach(&buffer, &bytes);
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
    CHECK(*count == 1 && *type == MPI_INT);
    *(int *)inout += *(int *)in;
}

// The root's thread waits at one endpoint, and its function must be called for another before that wait can end.
static void a_function_is_called_from_another_wait(void) {
    MPI_Op op;
    MPI_Request request;
    int one = 1, sum = 0;
    MPI_Op_create(add, 1, &op);
    if (rank == 1) usleep(20000);
    MPI_Iallreduce(&one, &sum, 1, MPI_INT, op, comms[3], &request);
    MPI_Op_free(&op);
    if (rank != 1) MPI_Recv(NULL, 0, MPI_INT, 1, 3, comms[4], MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int to = 0; to < size && rank == 1; to++)
        if (to != 1) MPI_Send(NULL, 0, MPI_INT, to, 3, comms[4]);
    CHECK_EQ(sum, size);
}

static void the_progress_thread_stands_in_everywhere(void) {
    MPI_Request requests[COMMS];
    char *data = allocate(COMMS * LONG);
    for (int at = 0; at < COMMS && rank == 0; at++) MPI_Irecv(data + at * LONG, LONG, MPI_BYTE, 1, 4, comms[at], requests + at);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int at = 0; at < COMMS && rank == 1; at++) MPI_Ssend(fill(data, LONG, at), LONG, MPI_BYTE, 0, 4, comms[at]);
    if (rank == 1) tell("sent", 0);
    if (rank != 0) return;
    stay_away_until("sent", 0);
    MPI_Waitall(COMMS, requests, MPI_STATUSES_IGNORE);
    for (int at = 0; at < COMMS; at++) CHECK_FILLED(data + at * LONG, LONG, at);
}

static void groups_meet_over_another_communicator(void) {
    MPI_Comm half, both;
    int theirs = -1;
    MPI_Comm_split(comms[5], rank == 0, 0, &half);
    MPI_Intercomm_create(half, 0, comms[6], rank == 0, 5, &both);
    MPI_Allreduce(&(int){1}, &theirs, 1, MPI_INT, MPI_SUM, both);
    CHECK_EQ(theirs, rank == 0 ? size - 1 : 1);
    MPI_Comm_disconnect(&both);
    MPI_Comm_free(&half);
}

// All ranks take the two locks in one order, so none can hold the second and wait for the first.
static void locks_keep_their_order(void) {
    MPI_Win windows[2];
    int counters[2] = {0}, one = 1;
    for (int at = 0; at < 2; at++) MPI_Win_create(counters + at, sizeof(int), 1, MPI_INFO_NULL, comms[7], windows + at);
    for (int turn = 0; turn < 200; turn++) {
        for (int at = 0; at < 2; at++) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, at, 0, windows[at]);
        for (int at = 0; at < 2; at++) MPI_Accumulate(&one, 1, MPI_INT, at, 0, 1, MPI_INT, MPI_SUM, windows[at]);
        for (int at = 0; at < 2; at++) MPI_Win_flush(at, windows[at]);
        for (int at = 0; at < 2; at++) MPI_Win_unlock(at, windows[at]);
    }
    for (int at = 0; at < 2; at++) MPI_Win_free(windows + at);
    if (rank < 2) CHECK_EQ(counters[rank], 200 * size);
}

int main(void) {
    int is_plain = getenv("ONLY_FIRST_HAS_THREADS") && strcmp(launched("PMI_RANK", "OMPI_COMM_WORLD_RANK"), "0") != 0;
    start_with(is_plain ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE);
    left = (rank + size - 1) % size, right = (rank + 1) % size;
    for (int at = 0; at < COMMS; at++) MPI_Comm_dup(MPI_COMM_WORLD, comms + at);
    requests_of_many_communicators();
    an_error_finds_its_communicator();
    one_buffer_serves_all();
    a_function_is_called_from_another_wait();
    the_progress_thread_stands_in_everywhere();
    groups_meet_over_another_communicator();
    locks_keep_their_order();
    // Rank 1 finalizes, and is asked at an endpoint where none of its threads looks.
    MPI_Comm_set_errhandler(comms[8], MPI_ERRORS_RETURN);
    if (rank == 0) CHECK_ERROR(MPI_Recv(NULL, 0, MPI_INT, 1, 6, comms[8], MPI_STATUS_IGNORE), MPI_ERR_OTHER);
    return finish();
}
