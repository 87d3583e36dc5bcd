// Sends in every mode and form, receives, exchanges and probes.
// ranks: 1 3
#include "chapter.h"

#define WORLD MPI_COMM_WORLD

typedef int Send(const void *, Count, MPI_Datatype, int, int, MPI_Comm);
typedef int Start(const void *, Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static int inbox[4];

// Posts a receive from the left, and returns when every rank has, as a ready send needs.
static MPI_Request expect(void) {
    MPI_Request request;
    ERASE(inbox);
    C(MPI_Irecv)(inbox, 4, MPI_INT, left(), MPI_ANY_TAG, WORLD, &request);
    MPI_Barrier(WORLD);
    return request;
}

static void check_arrival(MPI_Request request, int tag) {
    MPI_Status status = {.MPI_ERROR = 12345};
    MPI_Wait(&request, &status);
    CHECK_STATUS(status, left(), tag, 2);
    CHECK_EQ(status.MPI_ERROR, 12345);
    CHECK_ARRAY(inbox, left(), tag, -1, -1);
}

static void send_mode(Send *blocking, Start *nonblocking, Start *persistent) {
    int data[] = {rank, 1};
    MPI_Request receive = expect(), send;
    blocking(data, 2, MPI_INT, right(), 1, WORLD);
    data[1] = 2;
    check_arrival(receive, 1);

    receive = expect();
    nonblocking(data, 2, MPI_INT, right(), 2, WORLD, &send);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    CHECK_EQ(send, MPI_REQUEST_NULL);
    check_arrival(receive, 2);

    // The buffer is read at each start, and not before.
    persistent(data, 2, MPI_INT, right(), 3, WORLD, &send);
    for (int round = 0; round < 2; round++) {
        MPI_Request same = send;
        data[1] = 3;
        receive = expect();
        MPI_Start(&send);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
        CHECK_EQ(send, same);
        check_arrival(receive, 3);
    }
    MPI_Request_free(&send);
    CHECK_EQ(send, MPI_REQUEST_NULL);

    blocking(data, 2, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    WITH_ERRORS_RETURNED {
        CHECK_ERROR(blocking(data, 2, MPI_INT, size, 0, WORLD), MPI_ERR_RANK);
        CHECK_ERROR(blocking(data, 2, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG);
        CHECK_ERROR(blocking(NULL, 2, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
        CHECK_ERROR(nonblocking(data, -1, MPI_INT, 0, 0, WORLD, &send), MPI_ERR_COUNT);
        CHECK_ERROR(nonblocking(data, 2, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &send), MPI_ERR_RANK);
        CHECK_ERROR(persistent(data, 2, MPI_DATATYPE_NULL, 0, 0, WORLD, &send), MPI_ERR_TYPE);
        CHECK_ERROR(persistent(data, 2, MPI_INT, 0, 0, MPI_COMM_NULL, &send), MPI_ERR_COMM);
    }
}

static void synchronous_sends_wait_for_their_receive(void) {
    MPI_Request sends[2];
    MPI_Status status;
    int index, done;
    C(MPI_Issend)(NULL, 0, MPI_INT, right(), 1, WORLD, &sends[0]);
    C(MPI_Ssend_init)(&rank, 1, MPI_INT, right(), 2, WORLD, &sends[1]);
    MPI_Start(&sends[1]);
    MPI_Probe(left(), 2, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    MPI_Testany(2, sends, &index, &done, MPI_STATUS_IGNORE);
    CHECK(!done);
    MPI_Barrier(WORLD);
    C(MPI_Recv)(inbox, 4, MPI_INT, MPI_ANY_SOURCE, 2, WORLD, &status);
    CHECK_STATUS(status, left(), 2, 1);
    C(MPI_Recv)(NULL, 0, MPI_INT, left(), 1, WORLD, &status);
    CHECK_STATUS(status, left(), 1, 0);
    MPI_Waitall(2, sends, MPI_STATUSES_IGNORE);
    MPI_Request_free(&sends[1]);
}

static void persistent_requests_outlive_their_type_and_communicator(void) {
    MPI_Comm comm = reversed_world();
    MPI_Datatype spaced = spaced_int();
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int data[2];
    C(MPI_Recv_init)(inbox, 2, spaced, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &requests[0]);
    C(MPI_Send_init)(data, 2, MPI_INT, size - 1 - right(), 9, comm, &requests[1]);
    MPI_Type_free(&spaced);
    MPI_Comm_free(&comm);
    for (int round = 0; round < 3; round++) {
        data[0] = rank, data[1] = round;
        ERASE(inbox);
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, statuses);
        CHECK_STATUS(statuses[0], size - 1 - left(), 9, 2);
        CHECK_ARRAY(inbox, left(), -1, round, -1);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void exchanges(int ints) {
    size_t bytes = ints * sizeof(int);
    int *out = fill(allocate(bytes), bytes, rank), *in = allocate(bytes);
    MPI_Request request;
    MPI_Status status;
    C(MPI_Sendrecv)(out, ints, MPI_INT, right(), rank, in, ints, MPI_INT, left(), MPI_ANY_TAG, WORLD, &status);
    CHECK_STATUS(status, left(), left(), ints);
    CHECK_FILLED(in, bytes, left());
    C(MPI_Sendrecv_replace)(in, ints, MPI_INT, left(), 4, right(), 4, WORLD, &status);
    CHECK_STATUS(status, right(), 4, ints);
    CHECK_FILLED(in, bytes, rank);

    C(MPI_Isendrecv)(out, ints, MPI_INT, left(), 5, in, ints, MPI_INT, right(), 5, WORLD, &request);
    MPI_Wait(&request, &status);
    CHECK_FILLED(in, bytes, right());
#ifdef UNDERWAY // MPICH leaves this status unset.
    CHECK_STATUS(status, right(), 5, ints);
#endif
    C(MPI_Isendrecv_replace)(out, ints, MPI_INT, right(), 6, left(), 6, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_FILLED(out, bytes, left());

    WITH_ERRORS_RETURNED {
        CHECK_ERROR(C(MPI_Sendrecv)(out, 1, MPI_INT, 0, 0, in, 1, MPI_INT, size, 0, WORLD, &status), MPI_ERR_RANK);
        CHECK_ERROR(C(MPI_Sendrecv_replace)(in, 1, MPI_INT, 0, -5, 0, 0, WORLD, &status), MPI_ERR_TAG);
        CHECK_ERROR(C(MPI_Isendrecv)(out, 1, MPI_INT, 0, 0, in, -1, MPI_INT, 0, 0, WORLD, &request), MPI_ERR_COUNT);
        CHECK_ERROR(C(MPI_Isendrecv_replace)(in, 1, MPI_INT, size, 0, 0, 0, WORLD, &request), MPI_ERR_RANK);
    }
    free(out), free(in);
}

static void the_null_process(void) {
    MPI_Status statuses[7];
    MPI_Request request;
    MPI_Message message;
    int found = 0;
    memset(statuses, 1, sizeof statuses);
    ERASE(inbox);
    C(MPI_Recv)(inbox, 4, MPI_INT, MPI_PROC_NULL, 3, WORLD, &statuses[0]);
    C(MPI_Sendrecv_replace)(inbox, 4, MPI_INT, MPI_PROC_NULL, 3, MPI_PROC_NULL, 3, WORLD, &statuses[1]);
    MPI_Probe(MPI_PROC_NULL, 3, WORLD, &statuses[2]);
    MPI_Iprobe(MPI_PROC_NULL, 3, WORLD, &found, &statuses[3]);
    CHECK(found);
    MPI_Mprobe(MPI_PROC_NULL, 3, WORLD, &message, &statuses[4]);
    CHECK_EQ(message, MPI_MESSAGE_NO_PROC);
    C(MPI_Mrecv)(inbox, 4, MPI_INT, &message, &statuses[5]);
    CHECK_EQ(message, MPI_MESSAGE_NULL);
    C(MPI_Irecv)(inbox, 4, MPI_INT, MPI_PROC_NULL, 3, WORLD, &request);
    MPI_Wait(&request, &statuses[6]);
    for (int i = 0; i < LENGTH(statuses); i++) CHECK_STATUS(statuses[i], MPI_PROC_NULL, MPI_ANY_TAG, 0);
    CHECK_EQ(inbox[0], -1);
}

static void probes(void) {
    const int data[] = {10, 11, 12};
    MPI_Request sends[3], request;
    MPI_Message first, second;
    MPI_Status status;
    int found;
    for (int i = 0; i < 3; i++) C(MPI_Isend)(data, i + 1, MPI_INT, right(), 20 + i, WORLD, &sends[i]);

    // A plain probe leaves the message where it is.
    MPI_Probe(left(), 22, WORLD, &status);
    CHECK_STATUS(status, left(), 22, 3);
    MPI_Probe(left(), MPI_ANY_TAG, WORLD, &status);
    CHECK_STATUS(status, left(), 20, 1);
    do MPI_Iprobe(MPI_ANY_SOURCE, 20, WORLD, &found, &status);
    while (!found);
    CHECK_STATUS(status, left(), 20, 1);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, &found, &status);
    CHECK(!found);

    // A matching probe hides it from all others.
    MPI_Mprobe(left(), MPI_ANY_TAG, WORLD, &first, &status);
    CHECK_STATUS(status, left(), 20, 1);
    MPI_Improbe(left(), 20, WORLD, &found, &second, &status);
    CHECK(!found);
    do MPI_Improbe(left(), MPI_ANY_TAG, WORLD, &found, &second, &status);
    while (!found);
    CHECK_STATUS(status, left(), 21, 2);
    C(MPI_Recv)(inbox, 4, MPI_INT, left(), MPI_ANY_TAG, WORLD, &status);
    CHECK_STATUS(status, left(), 22, 3);

    ERASE(inbox);
    C(MPI_Imrecv)(inbox + 1, 3, MPI_INT, &second, &request);
    CHECK_EQ(second, MPI_MESSAGE_NULL);
    MPI_Wait(&request, &status);
    CHECK_STATUS(status, left(), 21, 2);
    C(MPI_Mrecv)(inbox, 1, MPI_INT, &first, &status);
    CHECK_EQ(first, MPI_MESSAGE_NULL);
    CHECK_STATUS(status, left(), 20, 1);
    CHECK_ARRAY(inbox, 10, 10, 11, -1);
    MPI_Waitall(3, sends, MPI_STATUSES_IGNORE);

    WITH_ERRORS_RETURNED {
        CHECK_ERROR(MPI_Probe(size, 0, WORLD, &status), MPI_ERR_RANK);
        CHECK_ERROR(MPI_Iprobe(0, -5, WORLD, &found, &status), MPI_ERR_TAG);
        CHECK_ERROR(MPI_Mprobe(0, 0, MPI_COMM_NULL, &first, &status), MPI_ERR_COMM);
        CHECK_ERROR(MPI_Improbe(size, 0, WORLD, &found, &first, &status), MPI_ERR_RANK);
        CHECK_FAILS(C(MPI_Mrecv)(inbox, 1, MPI_INT, &first, &status));
        CHECK_FAILS(C(MPI_Imrecv)(inbox, 1, MPI_INT, &first, &request));
    }
}

static void truncation_stays_inside_the_buffer(int ints) {
    int *out = allocate(ints * sizeof(int)), *in = allocate(ints * sizeof(int));
    MPI_Request send;
    MPI_Status status;
    in[ints - 1] = -1;
    C(MPI_Isend)(out, ints, MPI_INT, right(), 8, WORLD, &send);
    WITH_ERRORS_RETURNED CHECK_ERROR(C(MPI_Recv)(in, ints - 1, MPI_INT, left(), 8, WORLD, &status), MPI_ERR_TRUNCATE);
    CHECK_EQ(in[ints - 1], -1);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    free(out), free(in);
}

int main(void) {
    static char attached[8 * (MPI_BSEND_OVERHEAD + 8)];
    start();
    C(MPI_Buffer_attach)(attached, sizeof attached);
    send_mode(C(MPI_Send), C(MPI_Isend), C(MPI_Send_init));
    send_mode(C(MPI_Ssend), C(MPI_Issend), C(MPI_Ssend_init));
    send_mode(C(MPI_Rsend), C(MPI_Irsend), C(MPI_Rsend_init));
    send_mode(C(MPI_Bsend), C(MPI_Ibsend), C(MPI_Bsend_init));
    synchronous_sends_wait_for_their_receive();
    persistent_requests_outlive_their_type_and_communicator();
    exchanges(3);
    exchanges(100000);
    the_null_process();
    probes();
    truncation_stays_inside_the_buffer(3);
#ifdef UNDERWAY // MPICH 4.0 does not always survive it.
    truncation_stays_inside_the_buffer(100000);
#endif
    return finish();
}
