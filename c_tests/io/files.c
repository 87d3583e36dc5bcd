// Views, the three kinds of pointer, external32, and errors.
// ranks: 1 3
// timeout: 180
#include "check.h"

enum { EACH = 5000 };

static MPI_File open_new(const char *name) {
    MPI_File file;
    CHECK_ERROR(MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

// The ranks' integers interleave, with one after them that is in nobody's view.
static void interleaved(void) {
    int period = size + 1, total = EACH * period, *all = allocate(total * sizeof *all), own[EACH];
    MPI_File file = open_new("interleaved");
    MPI_Datatype tile;
    MPI_Request request;
    MPI_Status status;
    MPI_Offset position;
    if (rank == 0) MPI_File_write_at(file, 0, memset(all, 0xff, total * sizeof *all), total, MPI_INT, &status);
    MPI_File_sync(file), MPI_Barrier(MPI_COMM_WORLD), MPI_File_sync(file);
    MPI_Type_create_resized(MPI_INT, 0, period * sizeof(int), &tile);
    MPI_Type_commit(&tile);
    MPI_File_set_view(file, rank * sizeof(int), MPI_INT, tile, "native", MPI_INFO_NULL);
    MPI_Type_free(&tile);
    for (int at = 0; at < EACH; at++) own[at] = at * period + rank;
    MPI_File_write_all(file, own, EACH, MPI_INT, &status);
    MPI_File_get_position(file, &position);
    CHECK(count_of(&status, MPI_INT) == EACH && position == EACH);
    MPI_File_sync(file), MPI_Barrier(MPI_COMM_WORLD), MPI_File_sync(file);
    MPI_File_read_at_all(file, 1, own, EACH - 1, MPI_INT, &status);
    for (int at = 1; at < EACH; at++) CHECK_EQ(own[at - 1], at * period + rank);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_iread(file, all, total, MPI_INT, &request);
    MPI_Wait(&request, &status);
    for (int at = 0; at < total; at++) CHECK_EQ(all[at], at % period == size ? -1 : at);
    MPI_File_read_at(file, total - 2, own, 9, MPI_INT, &status);
    CHECK_EQ(count_of(&status, MPI_INT), 2);
    MPI_File_close(&file);
}

// Small pieces are collected after they have been converted.
static void interleaved_external(void) {
    int own[EACH], wrong = 0;
    unsigned char *bytes = allocate(4 * EACH * size);
    MPI_File file = open_new("external");
    MPI_Datatype tile;
    MPI_Type_create_resized(MPI_INT, 0, 4 * size, &tile);
    MPI_Type_commit(&tile);
    MPI_File_set_view(file, 4 * rank, MPI_INT, tile, "external32", MPI_INFO_NULL);
    MPI_Type_free(&tile);
    for (int at = 0; at < EACH; at++) own[at] = at * size + rank;
    MPI_File_write_all(file, own, EACH, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(fread(bytes, 4, EACH * size, fopen("external", "r")), EACH * size);
    for (int at = 0; at < 4 * EACH * size; at++) wrong += bytes[at] != (at / 4 >> (24 - at % 4 * 8) & 0xff);
    CHECK_EQ(wrong, 0);
}

static void shared_pointer(void) {
    MPI_File file = open_new("shared");
    unsigned char bytes[4 * 8];
    int sum = 0;
    MPI_File_set_atomicity(file, 1);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "external32", MPI_INFO_NULL);
    MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_write_shared(file, &(int){1 << rank}, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(fread(bytes, 4, 8, fopen("shared", "r")), 2 * size);
    for (int at = 0; at < size; at++) sum += bytes[4 * (size + at) + 3] + 100 * (bytes[4 * at + 3] != at);
    CHECK_EQ(sum, (1 << size) - 1);
}

static void failures(void) {
    MPI_File file;
    char text[MPI_MAX_ERROR_STRING];
    int len, error = MPI_File_open(MPI_COMM_WORLD, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    CHECK_ERROR(error, MPI_ERR_NO_SUCH_FILE);
    MPI_Error_string(error, text, &len);
    CHECK_ERROR(MPI_File_open(MPI_COMM_WORLD, "shared", MPI_MODE_RDONLY | MPI_MODE_CREATE, MPI_INFO_NULL, &file), MPI_ERR_AMODE);
#ifdef UNDERWAY
    CHECK(strstr(text, "absent"));
    MPI_File_open(MPI_COMM_WORLD, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    CHECK_ERROR(MPI_File_write_all(file, text, rank == 0, MPI_CHAR, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE);
    MPI_File_close(&file);
#endif
}

int main(void) {
    start();
    interleaved();
    interleaved_external();
    shared_pointer();
    failures();
    return finish();
}
