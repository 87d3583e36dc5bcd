// What the tests of files share.
#ifndef FILES_H
#define FILES_H

#include "chapter.h"
#include <fcntl.h>

// Its errors are fatal, unlike a file's default.
static inline MPI_File open_file(const char *name, int mode) {
    MPI_File file;
    CHECK_EQ(MPI_File_open(MPI_COMM_WORLD, name, mode, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

static inline MPI_File scratch_file(const char *name) {
    return open_file(name, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE);
}

// Makes every rank's writes visible to all.
static inline void publish(MPI_File file) {
    MPI_File_sync(file);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_sync(file);
}

// Reads a file without MPI, and returns its length.
static inline long contents(const char *name, void *buffer, size_t room) {
    int descriptor = open(name, O_RDONLY);
    long bytes = read(descriptor, buffer, room);
    close(descriptor);
    return bytes;
}

static inline MPI_Offset position_of(MPI_File file) {
    MPI_Offset position;
    MPI_File_get_position(file, &position);
    return position;
}

// Every rank asks, before any goes on to move it.
static inline MPI_Offset shared_position_of(MPI_File file) {
    MPI_Offset position;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_get_position_shared(file, &position);
    MPI_Barrier(MPI_COMM_WORLD);
    return position;
}

#endif
