// Opening, sizing, viewing and seeking files.
// ranks: 1 3
#include "files.h"

enum { INT = sizeof(int) };

static MPI_Offset size_of_file(MPI_File file) {
    MPI_Offset bytes;
    MPI_File_get_size(file, &bytes);
    MPI_Barrier(MPI_COMM_WORLD);
    return bytes;
}

static int try_open(const char *name, int mode) {
    MPI_File file;
    return MPI_File_open(MPI_COMM_WORLD, name, mode, MPI_INFO_NULL, &file);
}

static void modes(void) {
    const int exclusive = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY;
    MPI_File file = open_file("modes", exclusive);
    MPI_Group group, world;
    int value;
    MPI_File_get_amode(file, &value);
    CHECK_EQ(value, exclusive);
    MPI_File_get_group(file, &group);
    MPI_File_write_at(file, rank * INT, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_File_read(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_ACCESS);
    MPI_File_close(&file);
    CHECK(file == MPI_FILE_NULL);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_compare(group, world, &value);
    CHECK_EQ(value, MPI_IDENT);
    MPI_Group_free(&group);
    MPI_Group_free(&world);

    CHECK_ERROR(MPI_File_close(&file), MPI_ERR_FILE);
    CHECK_ERROR(MPI_File_get_amode(file, &value), MPI_ERR_FILE);
    CHECK_FAILS(MPI_File_sync(file));
    CHECK_ERROR(try_open("modes", exclusive), MPI_ERR_FILE_EXISTS);
    CHECK_ERROR(try_open("missing", MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
    CHECK_ERROR(try_open("modes", MPI_MODE_RDONLY | MPI_MODE_CREATE), MPI_ERR_AMODE);
    CHECK_ERROR(try_open("modes", MPI_MODE_RDWR | MPI_MODE_SEQUENTIAL), MPI_ERR_AMODE);
    CHECK_ERROR(try_open("modes", MPI_MODE_CREATE), MPI_ERR_AMODE);

    file = open_file("modes", MPI_MODE_RDWR | MPI_MODE_APPEND);
    CHECK_EQ(position_of(file), size * INT);
    CHECK_EQ(shared_position_of(file), size * INT);
    MPI_File_close(&file);

    file = open_file("modes", MPI_MODE_RDONLY);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    value = class_of(MPI_File_write(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    CHECK(value == MPI_ERR_READ_ONLY || value == MPI_ERR_ACCESS);
    MPI_File_close(&file);

    MPI_Barrier(MPI_COMM_WORLD);
    if (rank > 0) return;
    CHECK_EQ(MPI_File_delete("modes", MPI_INFO_NULL), MPI_SUCCESS);
    CHECK_ERROR(MPI_File_delete("modes", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
}

// A sequential file has only the shared pointer, and a new view may start where that is.
static void sequential(void) {
    MPI_File file = open_file("sequential", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL);
    int ints[2 * MAX_RANKS];
    MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_File_seek(file, 0, MPI_SEEK_SET), MPI_ERR_UNSUPPORTED_OPERATION);
    MPI_File_close(&file);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(contents("sequential", ints, sizeof ints), 2 * size * INT);
    for (int i = 0; i < 2 * size; i++) CHECK_EQ(ints[i], i % size);
}

static void sizes_and_settings(void) {
    MPI_File file = scratch_file("sizes");
    MPI_Status status;
    MPI_Info info;
    char text[8] = "";
    int atomic;
    CHECK_EQ(size_of_file(file), 0);
    MPI_File_write_at_all(file, 0, "abcdef", rank ? 0 : 6, MPI_CHAR, &status);
    publish(file);
    MPI_File_preallocate(file, 100);
    CHECK_EQ(size_of_file(file), 100);
    MPI_File_preallocate(file, 10);
    CHECK_EQ(size_of_file(file), 100);
    MPI_File_set_size(file, 4);
    CHECK_EQ(size_of_file(file), 4);

    // A read stops at the end of the file.
    MPI_File_read_at(file, 1, text, 7, MPI_CHAR, &status);
    CHECK_TEXT(text, "bcd");
    CHECK_EQ(count_of(&status, MPI_CHAR), 3);
    MPI_File_read_at(file, 50, text, 7, MPI_CHAR, &status);
    CHECK_EQ(count_of(&status, MPI_CHAR), 0);
    MPI_Barrier(MPI_COMM_WORLD);

    // In atomic mode a write is visible without a sync.
    MPI_File_get_atomicity(file, &atomic);
    CHECK(!atomic);
    MPI_File_set_atomicity(file, 1);
    MPI_File_get_atomicity(file, &atomic);
    CHECK(atomic);
    MPI_File_write_at(file, 10 + rank, &"01234567"[rank], 1, MPI_CHAR, &status);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_read_at(file, 10 + left(), text, 1, MPI_CHAR, &status);
    CHECK_EQ(text[0], '0' + left());

    // What comes back is a copy, which may be passed in again.
    MPI_File_get_info(file, &info);
    MPI_Info_set(info, "access_style", "read_once");
    MPI_File_set_info(file, info);
    MPI_Info_free(&info);

    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_File_set_size(file, -1), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_preallocate(file, -1), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_get_info(MPI_FILE_NULL, &info), MPI_ERR_FILE);
    CHECK_ERROR(MPI_File_set_atomicity(MPI_FILE_NULL, 0), MPI_ERR_FILE);
    MPI_File_close(&file);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(access("sizes", F_OK) != 0);
}

static void views_and_pointers(void) {
    MPI_File file = scratch_file("views");
    MPI_Datatype etype, filetype;
    MPI_Offset offset;
    MPI_Aint lb, extent;
    char datarep[MPI_MAX_DATAREP_STRING];
    MPI_File_get_view(file, &offset, &etype, &filetype, datarep);
    CHECK(offset == 0 && etype == MPI_BYTE && filetype == MPI_BYTE);
    CHECK_TEXT(datarep, "native");

    // The view shows ints 2, 4, 6, 8 and 10 of eleven. Setting it resets both pointers, and it keeps its type.
    MPI_File_set_size(file, 11 * INT);
    MPI_File_seek(file, 5, MPI_SEEK_SET);
    MPI_File_seek_shared(file, 5, MPI_SEEK_SET);
    filetype = spaced_int();
    MPI_File_set_view(file, 2 * INT, MPI_INT, filetype, "native", MPI_INFO_NULL);
    MPI_Type_free(&filetype);
    CHECK(position_of(file) == 0 && shared_position_of(file) == 0);
    MPI_File_get_view(file, &offset, &etype, &filetype, datarep);
    MPI_Type_get_extent(filetype, &lb, &extent);
    CHECK(offset == 2 * INT && etype == MPI_INT && extent == 2 * INT);
    MPI_Type_free(&filetype);
    MPI_File_get_byte_offset(file, 3, &offset);
    CHECK_EQ(offset, 8 * INT);

    MPI_File_seek(file, 3, MPI_SEEK_SET);
    MPI_File_seek(file, -1, MPI_SEEK_CUR);
    CHECK_EQ(position_of(file), 2);
    MPI_File_seek(file, -1, MPI_SEEK_END);
    CHECK_EQ(position_of(file), 4);
    MPI_File_seek_shared(file, -2, MPI_SEEK_END);
    CHECK_EQ(shared_position_of(file), 3);
    MPI_File_seek_shared(file, 4, MPI_SEEK_CUR);
    CHECK_EQ(shared_position_of(file), 7);
    CHECK_EQ(position_of(file), 4);

    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_File_seek(file, -5, MPI_SEEK_CUR), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_seek(file, 0, -1), MPI_ERR_ARG);
#ifdef UNDERWAY // MPICH hangs in the first, and does not check the second.
    CHECK_ERROR(MPI_File_seek_shared(file, -1, MPI_SEEK_SET), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_get_byte_offset(file, -1, &offset), MPI_ERR_ARG);
#endif
    CHECK_FAILS(MPI_File_write(file, "abc", 3, MPI_CHAR, MPI_STATUS_IGNORE));
    CHECK_FAILS(MPI_File_set_view(file, 0, MPI_DATATYPE_NULL, MPI_INT, "native", MPI_INFO_NULL));
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "unknown", MPI_INFO_NULL), MPI_ERR_UNSUPPORTED_DATAREP);
    CHECK_EQ(position_of(file), 4);
    MPI_File_close(&file);
}

int main(void) {
    start();
    modes();
    sequential();
    sizes_and_settings();
    views_and_pointers();
    return finish();
}
