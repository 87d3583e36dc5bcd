// What the standard forbids or leaves open, and programs do because ROMIO allows it.
// once: the transport does not matter.
#include "check.h"

int main(void) {
    int value = 7, found[3] = {0};
    MPI_Info hints;
    MPI_File file;
    start();
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "romio_cb_write", "disable");
    MPI_File_open(MPI_COMM_WORLD, "UFS:data", MPI_MODE_CREATE | MPI_MODE_RDWR, hints, &file);
    CHECK(access("data", F_OK) == 0);

    // One rank makes collective calls alone.
    for (int at = 0; at < LENGTH(found) && rank == 1; at++) {
        MPI_File_write_all(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_sync(file);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_read_at(file, 0, found, LENGTH(found), MPI_INT, MPI_STATUS_IGNORE);
    CHECK_EQ(found[0] + found[1] + found[2], 3 * value);
    MPI_File_close(&file);
    if (rank == 0) {
        MPI_File_delete("ufs:data", MPI_INFO_NULL);
        CHECK(access("data", F_OK) != 0);
    }
    MPI_Info_free(&hints);
    return finish();
}
