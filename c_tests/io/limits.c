// A write that meets a limit or a truncation raises no signal. Permissions and the number of files set no limit of their own.
// ours: MPICH dies of SIGXFSZ, and cannot open a file that it has created read-only.
// once: the transport does not matter.
#include "chapters/files.h"
#include <linux/capability.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum { LIMIT = 1 << 20, INTS = 200000 };

static int values[INTS];
static volatile sig_atomic_t signals;

static void count_signal(int number) { (void)number, signals++; }

// The two ranks' pieces of so many ints alternate.
static void interleave(MPI_File file, int ints) {
    MPI_Datatype piece, tile;
    MPI_Type_contiguous(ints, MPI_INT, &piece);
    MPI_Type_create_resized(piece, 0, 2 * ints * sizeof(int), &tile), MPI_Type_commit(&tile);
    MPI_File_set_view(file, rank * ints * sizeof(int), MPI_INT, tile, "native", MPI_INFO_NULL);
    MPI_Type_free(&piece), MPI_Type_free(&tile);
}

static void past_size_limit(const char *name) {
    struct rlimit limit;
    MPI_Request request;
    MPI_File file = scratch_file(name);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    signal(SIGXFSZ, count_signal), signals = 0;
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){LIMIT, limit.rlim_max});
    CHECK_ERROR(MPI_File_set_size(file, LIMIT + 1), MPI_ERR_IO);
    CHECK_ERROR(MPI_File_preallocate(file, LIMIT + 1), MPI_ERR_IO);
    CHECK_ERROR(MPI_File_write_at(file, LIMIT - 4, values, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK_ERROR(MPI_File_write_at(file, LIMIT - 4, values, 2, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_IO);
    interleave(file, 16);
    CHECK_ERROR(MPI_File_write_at(file, 0, values, INTS, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_IO);
    CHECK_ERROR(MPI_File_write_at_all(file, 0, values, INTS, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_IO);
    CHECK(!MPI_File_iwrite_at(file, 0, values, INTS, MPI_INT, &request));
    CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_IO);
    CHECK_EQ(signals, 0);

    // The error of a request that is freed, before or after it has failed, comes with the next sync or the close.
    for (int is_late = 0; is_late < 3; is_late++) {
        MPI_Offset bytes;
        CHECK(!MPI_File_sync(file) && !MPI_File_iwrite_at(file, 0, values, INTS, MPI_INT, &request));
        if (is_late == 1) MPI_File_get_size(file, &bytes);
        MPI_Request_free(&request);
        CHECK_ERROR(is_late < 2 ? MPI_File_sync(file) : MPI_File_close(&file), MPI_ERR_IO);
    }

    // The program's own write still has its signal.
    int descriptor = open("own", O_CREAT | O_WRONLY, 0600);
    CHECK(pwrite(descriptor, values, 1, LIMIT) < 0 && signals == 1);
    close(descriptor), setrlimit(RLIMIT_FSIZE, &limit), signal(SIGXFSZ, SIG_DFL);
}

// The second rank truncates the file until the first has written it often enough.
static void truncated(void) {
    static int found[INTS];
    MPI_File file = scratch_file("truncated");
    MPI_Request request;
    interleave(file, 256);
    fill(values, sizeof values, 1);
    for (int round = 0; round < 150 && rank == 0; round++) MPI_File_write_at(file, 0, values, INTS, MPI_INT, MPI_STATUS_IGNORE);
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int is_over = 0; !is_over; MPI_Test(&request, &is_over, MPI_STATUS_IGNORE))
        if (rank == 1) CHECK(!truncate("truncated", 0) && !usleep(1000));
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_write_at(file, 0, values, INTS, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 0, found, INTS, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_FILLED(found, sizeof found, 1);
    MPI_File_close(&file);
}

// Makes permissions count for root too.
static void drop_capabilities(void) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2];
    CHECK(!syscall(SYS_capget, &header, sets));
    sets[0].effective &= ~(1u << CAP_DAC_OVERRIDE | 1u << CAP_DAC_READ_SEARCH);
    CHECK(!syscall(SYS_capset, &header, sets));
}

static void created_with(const char *permissions, mode_t mask, mode_t expected) {
    struct stat about;
    MPI_Info hints;
    MPI_File file;
    int found, mode = MPI_MODE_CREATE | MPI_MODE_RDWR;
    mask = umask(mask);
    MPI_Info_create(&hints), MPI_Info_set(hints, "file_perm", permissions);
    CHECK_ERROR(MPI_File_open(MPI_COMM_WORLD, permissions, mode, hints, &file), MPI_SUCCESS);
    CHECK(!stat(permissions, &about));
    CHECK_EQ(about.st_mode & 0777, expected);
    CHECK(!MPI_File_write_at(file, rank * sizeof rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    publish(file);
    CHECK(!MPI_File_read_at(file, right() * sizeof rank, &found, 1, MPI_INT, MPI_STATUS_IGNORE) && found == right());
    MPI_File_close(&file);
    // Now that it exists, its permissions hold.
    CHECK_ERROR(MPI_File_open(MPI_COMM_WORLD, permissions, mode, hints, &file), MPI_ERR_ACCESS);
    MPI_Info_free(&hints), umask(mask);
}

static int threads(void) {
    struct stat tasks;
    CHECK(!stat("/proc/self/task", &tasks));
    return (int)tasks.st_nlink - 2;
}

static void many_files(void) {
    enum { FILES = 100 };
    MPI_File files[FILES];
    MPI_Request requests[FILES];
    int before = threads(), found;
    char name[32];
    for (int at = 0; at < FILES; at++) {
        sprintf(name, "many.%d", at), files[at] = scratch_file(name), values[at] = at;
        MPI_File_iwrite_at(files[at], rank * sizeof(int), values + at, 1, MPI_INT, requests + at);
    }
    MPI_Waitall(FILES, requests, MPI_STATUSES_IGNORE);
    CHECK_EQ(threads(), before + 4);
    for (int at = 0; at < FILES; at++) {
        MPI_File_read_at(files[at], rank * sizeof(int), &found, 1, MPI_INT, MPI_STATUS_IGNORE);
        CHECK_EQ(found, at);
        MPI_File_close(files + at);
    }
    while (threads() > before) usleep(500);
}

int main(void) {
    start();
    many_files();
    past_size_limit("limited");
    past_size_limit("nfs:limited");
    truncated();
    drop_capabilities();
    created_with("0444", 022, 0444);
    created_with("0000", 022, 0);
    created_with("0666", 0227, 0440);
    return finish();
}
