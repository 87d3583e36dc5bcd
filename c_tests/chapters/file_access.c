// Every function that reads or writes a file moves the right ints and the right pointer.
// ranks: 1 3
#include "files.h"

// Each access moves a pair of ints, which lie spaced out in memory.
static MPI_File file;
static MPI_Datatype spaced;
static MPI_Request request;
static MPI_Status status;
static int buffer[4];

#define PAIR buffer, 2, spaced

// The forms of an access through the individual pointer, or at an offset.
enum { ALONE, ALONE_NONBLOCKING, TOGETHER, TOGETHER_NONBLOCKING, SPLIT, FORMS };

#define ACCESS(form, verb, ...) \
    do { \
        memset(&status, 1, sizeof status); \
        if (form == ALONE) C(MPI_File_##verb)(__VA_ARGS__, &status); \
        if (form == ALONE_NONBLOCKING) C(MPI_File_i##verb)(__VA_ARGS__, &request); \
        if (form == TOGETHER) C(MPI_File_##verb##_all)(__VA_ARGS__, &status); \
        if (form == TOGETHER_NONBLOCKING) C(MPI_File_i##verb##_all)(__VA_ARGS__, &request); \
        if (form == SPLIT) C(MPI_File_##verb##_all_begin)(__VA_ARGS__); \
        if (form == SPLIT) MPI_File_##verb##_all_end(file, buffer, &status); \
        if (form == ALONE_NONBLOCKING || form == TOGETHER_NONBLOCKING) MPI_Wait(&request, &status); \
        CHECK_EQ(count_of(&status, spaced), 2); \
    } while (0)

static void make_pair(int first) { buffer[0] = first, buffer[2] = first + 1; }

#define CHECK_PAIR(first) CHECK_ARRAY(buffer, first, -1, (first) + 1, -1)

// The ranks' views interleave int by int. Int i of rank r is 100 r + i.
static void interleaved(int at_offsets) {
    int ints[2 * FORMS * MAX_RANKS];
    const char *name = at_offsets ? "offsets" : "pointer";
    MPI_Datatype column;
    file = scratch_file(name);
    MPI_Type_create_resized(MPI_INT, 0, size * sizeof(int), &column);
    MPI_Type_commit(&column);
    MPI_File_set_view(file, rank * sizeof(int), MPI_INT, column, "native", MPI_INFO_NULL);
    MPI_Type_free(&column);

    for (int form = 0; form < FORMS; form++) {
        int offset = 2 * (at_offsets ? FORMS - 1 - form : form);
        make_pair(100 * rank + offset);
        if (at_offsets) ACCESS(form, write_at, file, offset, PAIR);
        else ACCESS(form, write, file, PAIR);
        CHECK_EQ(position_of(file), at_offsets ? 0 : offset + 2);
    }
    publish(file);
    CHECK_EQ(contents(name, ints, sizeof ints), 2 * FORMS * size * sizeof(int));
    for (int i = 0; i < 2 * FORMS * size; i++) CHECK_EQ(ints[i], 100 * (i % size) + i / size);

    MPI_File_seek(file, 0, MPI_SEEK_SET);
    for (int form = 0; form < FORMS; form++) {
        int offset = 2 * (at_offsets ? FORMS - 1 - form : form);
        ERASE(buffer);
        if (at_offsets) ACCESS(form, read_at, file, offset, PAIR);
        else ACCESS(form, read, file, PAIR);
        CHECK_PAIR(100 * rank + offset);
        CHECK_EQ(position_of(file), at_offsets ? 0 : offset + 2);
    }
    CHECK_EQ(shared_position_of(file), 0);
    MPI_File_close(&file);
}

// Ordered accesses go by rank.
static void ordered(void) {
    int ints[4 * MAX_RANKS];
    file = scratch_file("ordered");
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    make_pair(2 * rank);
    C(MPI_File_write_ordered)(file, PAIR, &status);
    CHECK_EQ(count_of(&status, spaced), 2);
    make_pair(2 * (size + rank));
    C(MPI_File_write_ordered_begin)(file, PAIR);
    MPI_File_write_ordered_end(file, buffer, &status);
    CHECK_EQ(count_of(&status, spaced), 2);
    CHECK_EQ(shared_position_of(file), 4 * size);
    publish(file);
    CHECK_EQ(contents("ordered", ints, sizeof ints), 4 * size * sizeof(int));
    for (int i = 0; i < 4 * size; i++) CHECK_EQ(ints[i], i);

    MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
    ERASE(buffer);
    C(MPI_File_read_ordered_begin)(file, PAIR);
    MPI_File_read_ordered_end(file, buffer, &status);
    CHECK_PAIR(2 * rank);
    C(MPI_File_read_ordered)(file, PAIR, &status);
    CHECK_PAIR(2 * (size + rank));
    CHECK_EQ(count_of(&status, spaced), 2);
    CHECK_EQ(position_of(file), 0);
    MPI_File_close(&file);
}

// Other accesses through the shared pointer come in any order, but each pair is written once and read once.
static void shared(void) {
    int seen = 0;
    file = scratch_file("shared");
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    make_pair(2 * rank);
    C(MPI_File_write_shared)(file, PAIR, &status);
    CHECK_EQ(count_of(&status, spaced), 2);
    make_pair(2 * rank + 1);
    C(MPI_File_iwrite_shared)(file, PAIR, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(shared_position_of(file), 4 * size);
    publish(file);

    MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
    for (int nonblocking = 0; nonblocking < 2; nonblocking++) {
        ERASE(buffer);
        if (nonblocking) C(MPI_File_iread_shared)(file, PAIR, &request), MPI_Wait(&request, &status);
        else C(MPI_File_read_shared)(file, PAIR, &status);
        CHECK_EQ(count_of(&status, spaced), 2);
        CHECK_PAIR(buffer[0]);
        seen += 1 << buffer[0];
    }
    MPI_Allreduce(MPI_IN_PLACE, &seen, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQ(seen, (1 << 2 * size) - 1);
    MPI_File_close(&file);
}

static void bad_arguments(void) {
    file = scratch_file("errors");
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK_ERROR(C(MPI_File_read)(MPI_FILE_NULL, PAIR, &status), MPI_ERR_FILE);
    CHECK_ERROR(C(MPI_File_write)(file, buffer, -1, MPI_INT, &status), MPI_ERR_COUNT);
    CHECK_ERROR(C(MPI_File_iread)(file, buffer, 1, MPI_DATATYPE_NULL, &request), MPI_ERR_TYPE);
    CHECK_ERROR(C(MPI_File_read_at)(file, -1, PAIR, &status), MPI_ERR_ARG);
    CHECK_ERROR(C(MPI_File_iwrite_at)(file, -1, PAIR, &request), MPI_ERR_ARG);
    CHECK_ERROR(C(MPI_File_write_at_all)(file, -1, PAIR, &status), MPI_ERR_ARG);
    CHECK_ERROR(C(MPI_File_read_all)(file, buffer, -1, MPI_INT, &status), MPI_ERR_COUNT);
    CHECK_ERROR(C(MPI_File_write_shared)(file, buffer, -1, MPI_INT, &status), MPI_ERR_COUNT);
    CHECK_ERROR(C(MPI_File_read_ordered)(file, buffer, 1, MPI_DATATYPE_NULL, &status), MPI_ERR_TYPE);
    CHECK_EQ(position_of(file), 0);

    // One split access is open at a time.
    CHECK_FAILS(MPI_File_read_all_end(file, buffer, &status));
    CHECK_EQ(C(MPI_File_write_at_all_begin)(file, 8 * rank, PAIR), MPI_SUCCESS);
    CHECK_FAILS(C(MPI_File_write_all_begin)(file, PAIR));
    CHECK_EQ(MPI_File_write_at_all_end(file, buffer, &status), MPI_SUCCESS);
    MPI_File_close(&file);
}

int main(void) {
    start();
    spaced = spaced_int();
    interleaved(0);
    interleaved(1);
    ordered();
    shared();
    bad_arguments();
    MPI_Type_free(&spaced);
    return finish();
}
