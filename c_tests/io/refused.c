// A file call that is refused moves no pointer, writes nothing, and leaves no file.
// ours: the standard leaves the state after an error open.
// once: the transport does not matter.
#include "chapters/files.h"
#include <sys/resource.h>

static void check_untouched(MPI_File file, MPI_Offset position) {
    MPI_Offset bytes;
    CHECK_EQ(position_of(file), position);
    CHECK_EQ(shared_position_of(file), position);
    MPI_File_get_size(file, &bytes);
    CHECK_EQ(bytes, 0);
}

static MPI_File open_for_ints(void) {
    MPI_File file = scratch_file("ints");
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    return file;
}

// Every call that has a pointer refuses `count` of `type` at `position`.
static void at_pointers(MPI_Offset position, int count, MPI_Datatype type, int class) {
    int values[8] = {0};
    MPI_Request request;
    MPI_File file = open_for_ints();
    CHECK(!MPI_File_seek(file, position, MPI_SEEK_SET) && !MPI_File_seek_shared(file, position, MPI_SEEK_SET));
    CHECK_ERROR(MPI_File_write(file, values, count, type, MPI_STATUS_IGNORE), class);
    CHECK_ERROR(MPI_File_iwrite(file, values, count, type, &request), class);
    CHECK_ERROR(MPI_File_iread_all(file, values, count, type, &request), class);
    CHECK_ERROR(MPI_File_write_all_begin(file, values, count, type), class);
    CHECK_ERROR(MPI_File_write_shared(file, values, count, type, MPI_STATUS_IGNORE), class);
    CHECK_ERROR(MPI_File_iwrite_shared(file, values, count, type, &request), class);
    CHECK_ERROR(MPI_File_write_ordered(file, values, count, type, MPI_STATUS_IGNORE), class);
    CHECK_ERROR(MPI_File_seek(file, INT64_MAX, MPI_SEEK_CUR), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_write_all_end(file, values, MPI_STATUS_IGNORE), MPI_ERR_IO);
    check_untouched(file, position);
    CHECK(!MPI_File_close(&file));
}

// The last rank has no descriptor left, after the first has created the file.
static void failed_open(const char *name, int stays) {
    struct rlimit limit;
    MPI_File file;
    getrlimit(RLIMIT_NOFILE, &limit);
    if (rank == size - 1) setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max});
    CHECK_ERROR(MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file), MPI_ERR_IO);
    setrlimit(RLIMIT_NOFILE, &limit);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(access(name, F_OK) == 0, stays);
}

// The first rank's receives take all handles.
static void without_handles(void) {
    enum { MOST = 1 << 23 };
    MPI_Request *held = allocate(MOST * sizeof *held), request;
    MPI_File file = open_for_ints();
    int count = 0;
    if (rank == 0) {
        return_errors();
        while (count < MOST && !MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, held + count)) count++;
        CHECK_ERROR(MPI_File_iwrite(file, &rank, 1, MPI_INT, &request), MPI_ERR_NO_MEM);
        CHECK_ERROR(MPI_File_iwrite_at(file, 0, &rank, 1, MPI_INT, &request), MPI_ERR_NO_MEM);
        CHECK_ERROR(MPI_File_iwrite_shared(file, &rank, 1, MPI_INT, &request), MPI_ERR_NO_MEM);
        while (count-- > 0) MPI_Cancel(held + count), MPI_Wait(held + count, MPI_STATUS_IGNORE);
    }
    check_untouched(file, 0);
    CHECK(!MPI_File_close(&file));
    free(held);
}

int main(void) {
    start();
    at_pointers(5, 3, MPI_SHORT, MPI_ERR_IO);
    at_pointers(INT64_MAX / 4 - 1, 8, MPI_INT, MPI_ERR_ARG);
    failed_open("new", 0);
    close(creat("old", 0600));
    failed_open("old", 1);
    without_handles();
    return finish();
}
