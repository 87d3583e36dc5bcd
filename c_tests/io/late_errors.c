// An error that the file system reports only at fsync or close reaches every caller whose bytes may be lost.
// ours: MPICH tells only the rank that met the error, and not through the file's own handler.
// once: the transport does not matter.
// flags: -rdynamic
#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "check.h"

// These stand in for a file system whose quota is full.
static ino_t doomed;

static int fail_if_doomed(long call, int fd) {
    struct stat about;
    int hit = doomed && fstat(fd, &about) == 0 && S_ISREG(about.st_mode) && about.st_ino == doomed;
    int result = syscall(call, fd);
    return hit ? (errno = EDQUOT, -1) : result;
}

int close(int fd) { return fail_if_doomed(SYS_close, fd); }
int fsync(int fd) { return fail_if_doomed(SYS_fsync, fd); }
int fdatasync(int fd) { return fail_if_doomed(SYS_fdatasync, fd); }

// From now on it fails on rank 1.
static MPI_File open_doomed(const char *name, int mode) {
    struct stat about;
    MPI_File file;
    doomed = 0;
    CHECK_EQ(MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE | MPI_MODE_RDWR | mode, MPI_INFO_NULL, &file), MPI_SUCCESS);
    CHECK(stat("data", &about) == 0);
    doomed = rank == 1 ? about.st_ino : 0;
    return file;
}

static int handled;

static void count_error(MPI_File *file, int *code, ...) { (void)file, (void)code, handled++; }

int main(void) {
    start();
    MPI_Errhandler counter;
    MPI_File file = open_doomed("data", MPI_MODE_DELETE_ON_CLOSE), copy = file;
    MPI_File_write_at(file, 4 * rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_ERROR(MPI_File_sync(file), rank == 1 ? MPI_ERR_QUOTA : MPI_SUCCESS);
    MPI_File_create_errhandler(count_error, &counter);
    MPI_File_set_errhandler(file, counter);
    CHECK_ERROR(MPI_File_close(&file), MPI_ERR_QUOTA);
    CHECK_EQ(handled, 1);
    CHECK(file == MPI_FILE_NULL);
    CHECK(access("data", F_OK) != 0);
    CHECK_ERROR(MPI_File_sync(copy), MPI_ERR_FILE);
    MPI_Barrier(MPI_COMM_WORLD);

    // Under NFS's locks, the write itself finds out.
    file = open_doomed("nfs:data", 0);
    CHECK_ERROR(MPI_File_write_at(file, 4 * rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE), rank == 1 ? MPI_ERR_QUOTA : MPI_SUCCESS);
    CHECK_ERROR(MPI_File_write_at_all(file, 4 * rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_QUOTA);
    doomed = 0;
    CHECK_EQ(MPI_File_close(&file), MPI_SUCCESS);
    return finish();
}
