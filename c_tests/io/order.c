// A nonblocking or split access takes its place in the file at its call, whenever its bytes move.
// ranks: 1 3
// variant: MPIR_CVAR_ASYNC_PROGRESS=0
#include "chapters/files.h"

enum { ROUNDS = 16, BALLAST = 1 << 20 };

// The ranks start their accesses in turns, from the last to the first. A long write before each keeps the file busy.
static void in_turns(int is_atomic) {
    static char ballast[BALLAST];
    int values[ROUNDS], found[ROUNDS];
    MPI_Request requests[2 * ROUNDS];
    MPI_File file = scratch_file("turns");
    MPI_File_set_atomicity(file, is_atomic);
    for (int is_read = 0; is_read < 2; is_read++) {
        for (int round = 0; round < ROUNDS; round++) {
            values[round] = round * size + size - 1 - rank;
            for (int turn = size - 1; turn >= 0; turn--) {
                MPI_Request *pair = requests + 2 * round;
                if (turn == rank) {
                    MPI_File_iwrite_at(file, (rank + 1) * BALLAST, ballast, round % 8 ? 0 : BALLAST, MPI_BYTE, pair);
                    if (is_read) MPI_File_iread_shared(file, found + round, 1, MPI_INT, pair + 1);
                    else MPI_File_iwrite_shared(file, values + round, 1, MPI_INT, pair + 1);
                }
                MPI_Barrier(MPI_COMM_WORLD);
            }
        }
        MPI_Waitall(2 * ROUNDS, requests, MPI_STATUSES_IGNORE);
        CHECK_EQ(shared_position_of(file), ROUNDS * size * sizeof(int));
        publish(file);
        MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
    }
    for (int round = 0; round < ROUNDS; round++) {
        CHECK_EQ(found[round], values[round]);
        MPI_File_read_at(file, values[round] * sizeof(int), found, 1, MPI_INT, MPI_STATUS_IGNORE);
        CHECK_EQ(found[0], values[round]);
    }
    MPI_File_close(&file);
}

static void own_pointer(void) {
    int values[ROUNDS], found[ROUNDS];
    MPI_Request requests[ROUNDS];
    MPI_File file = scratch_file("own");
    MPI_File_set_view(file, rank * sizeof values, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    for (int at = 0; at < ROUNDS; at++) {
        values[at] = rank + at;
        MPI_File_iwrite(file, values + at, 1, MPI_INT, requests + at);
        CHECK_EQ(position_of(file), at + 1);
    }
    MPI_File_seek(file, 0, MPI_SEEK_SET);
    MPI_Waitall(ROUNDS, requests, MPI_STATUSES_IGNORE);
    MPI_File_read(file, found, ROUNDS, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(!memcmp(found, values, sizeof found));
    MPI_File_close(&file);
}

// Ordered writes have begun on more files than there are threads. What the last rank then adds lies behind them.
static void behind_ordered(void) {
    enum { FILES = 30 };
    MPI_File files[FILES];
    MPI_Request requests[FILES];
    int found[MAX_RANKS + 1];
    char name[32];
    for (int at = 0; at < FILES; at++) sprintf(name, "ordered.%d", at), files[at] = scratch_file(name);
    if (rank == 0) usleep(20000);
    for (int at = 0; at < FILES; at++) MPI_File_write_ordered_begin(files[at], &rank, 1, MPI_INT);
    for (int at = 0; at < FILES && rank == size - 1; at++) MPI_File_iwrite_shared(files[at], &size, 1, MPI_INT, requests + at);
    if (rank == size - 1) MPI_Waitall(FILES, requests, MPI_STATUSES_IGNORE);
    for (int at = FILES - 1; at >= 0; at--) {
        MPI_File_write_ordered_end(files[at], &rank, MPI_STATUS_IGNORE);
        publish(files[at]);
        MPI_File_read_at(files[at], 0, found, size + 1, MPI_INT, MPI_STATUS_IGNORE);
        for (int place = 0; place <= size; place++) CHECK_EQ(found[place], place);
        MPI_File_close(files + at);
    }
}

#ifdef UNDERWAY
// The standard has a program complete its accesses before these calls. One that has freed the request cannot.
static void after_freed_request(int call) {
    static char bytes[BALLAST], found[BALLAST + 1];
    MPI_File file = open_file("freed", MPI_MODE_CREATE | MPI_MODE_RDWR);
    MPI_Request request;
    MPI_File_set_size(file, 0);
    if (rank == size - 1) MPI_File_iwrite(file, fill(bytes, BALLAST, call), BALLAST, MPI_BYTE, &request), MPI_Request_free(&request);
    if (call == 0) MPI_File_close(&file);
    if (call == 1) publish(file);
    if (call == 2) MPI_File_set_view(file, 8, MPI_INT, MPI_INT, "external32", MPI_INFO_NULL);
    if (call == 3) MPI_File_set_size(file, BALLAST / 2);
    if (call == 4) MPI_File_set_atomicity(file, 1);
    CHECK_EQ(contents("freed", found, sizeof found), call == 3 ? BALLAST / 2 : BALLAST);
    CHECK_FILLED(found, call == 3 ? BALLAST / 2 : BALLAST, call);
    MPI_Barrier(MPI_COMM_WORLD);
    if (call > 0) MPI_File_close(&file);
}

// Nor does a program lose such a write by leaving the file open.
static int finish_while_writing(void) {
    enum { WRITES = 16 };
    static char bytes[BALLAST], found[WRITES * BALLAST];
    MPI_File file = open_file("left", MPI_MODE_CREATE | MPI_MODE_WRONLY);
    MPI_Request request;
    fill(bytes, BALLAST, 1);
    for (int at = 0; at < WRITES && rank == 0; at++) MPI_File_iwrite(file, bytes, BALLAST, MPI_BYTE, &request), MPI_Request_free(&request);
    int code = finish();
    CHECK_EQ(contents("left", found, sizeof found), sizeof found);
    CHECK_FILLED(found + sizeof found - BALLAST, BALLAST, 1);
    return code;
}
#endif

int main(void) {
    start();
    in_turns(0);
    in_turns(1);
    own_pointer();
    behind_ordered();
#ifdef UNDERWAY
    for (int call = 0; call < 5; call++) after_freed_request(call);
    return finish_while_writing();
#else
    return finish();
#endif
}
