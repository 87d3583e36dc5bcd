// Buffered sends return before their receive, and detaching or flushing waits until the buffer is free.
// ranks: 1 3
#include "chapter.h"

enum { BYTES = 300000, ROOM = BYTES + MPI_BSEND_OVERHEAD };

static char space[2 * ROOM], data[BYTES];

static void send_buffered(MPI_Comm comm, int tag) {
    C(MPI_Bsend)(fill(data, BYTES, rank + tag), BYTES, MPI_BYTE, right(), tag, comm);
    memset(data, 0, BYTES);
}

static void receive(MPI_Comm comm, int tag) {
    MPI_Recv(data, BYTES, MPI_BYTE, left(), tag, comm, MPI_STATUS_IGNORE);
    CHECK_FILLED(data, BYTES, left() + tag);
}

static void the_buffer_of_the_process(void) {
    void *address;
    Count bytes;
    MPI_Request request;
    C(MPI_Buffer_attach)(space, sizeof space);
    WITH_ERRORS_RETURNED {
        CHECK_ERROR(C(MPI_Buffer_attach)(data, BYTES), MPI_ERR_BUFFER);
        CHECK_ERROR(C(MPI_Bsend)(allocate(3 * BYTES), 3 * BYTES, MPI_BYTE, rank, 0, MPI_COMM_WORLD), MPI_ERR_BUFFER);
    }
    // The size that the standard prescribes holds two messages, and their room comes back.
    for (int round = 0; round < 2; round++) {
        send_buffered(MPI_COMM_WORLD, 1);
        C(MPI_Ibsend)(fill(data, BYTES, rank + 2), BYTES, MPI_BYTE, right(), 2, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
        receive(MPI_COMM_WORLD, 2);
        receive(MPI_COMM_WORLD, 1);
        MPI_Barrier(MPI_COMM_WORLD);
    }

    static char in[BYTES];
    send_buffered(MPI_COMM_WORLD, 3);
    MPI_Irecv(in, BYTES, MPI_BYTE, left(), 3, MPI_COMM_WORLD, &request);
    C(MPI_Buffer_detach)(&address, &bytes);
    CHECK(address == space);
    CHECK_EQ(bytes, sizeof space);
    memset(space, 0, sizeof space);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_FILLED(in, BYTES, left() + 3);
    WITH_ERRORS_RETURNED CHECK_ERROR(C(MPI_Bsend)(data, BYTES, MPI_BYTE, rank, 0, MPI_COMM_WORLD), MPI_ERR_BUFFER);
}

#if HAS_MPI_4_1
static void an_automatic_buffer(void) {
    void *address;
    Count bytes;
    MPI_Request flush;
    C(MPI_Buffer_attach)(MPI_BUFFER_AUTOMATIC, 0);
    for (int tag = 0; tag < 4; tag++) send_buffered(MPI_COMM_WORLD, tag);
    MPI_Buffer_iflush(&flush);
    for (int tag = 3; tag >= 0; tag--) receive(MPI_COMM_WORLD, tag);
    MPI_Wait(&flush, MPI_STATUS_IGNORE);
    CHECK_EQ(flush, MPI_REQUEST_NULL);
    MPI_Buffer_flush();
    C(MPI_Buffer_detach)(&address, &bytes);
    CHECK(address == MPI_BUFFER_AUTOMATIC);
}

static void the_buffer_of_a_communicator(void) {
    static char in[BYTES];
    void *address;
    Count bytes;
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    C(MPI_Comm_attach_buffer)(comm, space, ROOM);
    WITH_ERRORS_RETURNED {
        CHECK_ERROR(C(MPI_Bsend)(data, BYTES, MPI_BYTE, rank, 0, MPI_COMM_WORLD), MPI_ERR_BUFFER);
        CHECK_ERROR(C(MPI_Comm_attach_buffer)(MPI_COMM_NULL, data, BYTES), MPI_ERR_COMM);
        CHECK_ERROR(MPI_Comm_flush_buffer(MPI_COMM_NULL), MPI_ERR_COMM);
    }
    // There is room for one message, so each send needs the flush before it.
    MPI_Irecv(in, BYTES, MPI_BYTE, left(), 1, comm, &request);
    send_buffered(comm, 1);
    MPI_Comm_flush_buffer(comm);
    send_buffered(comm, 2);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_FILLED(in, BYTES, left() + 1);
    MPI_Comm_iflush_buffer(comm, &request);
    receive(comm, 2);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    send_buffered(comm, 3);
    receive(comm, 3);
    C(MPI_Comm_detach_buffer)(comm, &address, &bytes);
    CHECK(address == space);
    CHECK_EQ(bytes, ROOM);
    MPI_Comm_free(&comm);
}
#endif

int main(void) {
    start();
    the_buffer_of_the_process();
#if HAS_MPI_4_1
    an_automatic_buffer();
    the_buffer_of_a_communicator();
#endif
    // MPI_Finalize delivers what is still in the buffer.
    C(MPI_Buffer_attach)(space, sizeof space);
    if (rank == 0) send_buffered(MPI_COMM_WORLD, 4);
    if (left() == 0) receive(MPI_COMM_WORLD, 4);
    return finish();
}
