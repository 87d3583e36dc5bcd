// Collective accesses of several nodes go through aggregators: in every form, by the stripes of Lustre and GPFS, in bounded memory.
// ours: it counts our system calls.
// once: it has its own nodes.
// ranks: 4
// env: MPIR_CVAR_NOLOCAL=1 UCX_NET_DEVICES=lo
// flags: -rdynamic
#include <errno.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "chapters/files.h"
#include "scale/usage.h"

#define EACH(at, count) for (int at = 0; at < (count); at++)
enum { LUSTRE = 0x0bd00bd0, GPFS = 0x47504653, STRIPE = 1 << 16, PIECE = 1000, PIECES = 300, BYTES = PIECE * PIECES };

// These stand in for a parallel file system, and count what reaches it.
static long kind, calls, moved, servers_used;
static int refuses_layout;
static struct {
    uint32_t magic, pattern, object[4], unit;
    uint16_t count, first;
} layout;

static int with_kind(long result, void *about) {
    if (kind) ((struct statfs *)about)->f_type = kind;
    return result;
}
int statfs(const char *path, struct statfs *about) { return with_kind(syscall(SYS_statfs, path, about), about); }
int statfs64(const char *path, struct statfs64 *about) { return with_kind(syscall(SYS_statfs, path, about), about); }
int fstatfs(int fd, struct statfs *about) { return with_kind(syscall(SYS_fstatfs, fd, about), about); }
int fstatfs64(int fd, struct statfs64 *about) { return with_kind(syscall(SYS_fstatfs, fd, about), about); }

int ioctl(int fd, unsigned long request, ...) {
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (request != 0x4008669a) return syscall(SYS_ioctl, fd, request, argument);
    if (refuses_layout) return errno = EINVAL, -1;
    return memcpy(&layout, argument, sizeof layout), 0;
}

ssize_t fgetxattr(int fd, const char *name, void *value, size_t room) {
    CHECK(fd >= 0 && !strcmp(name, "lustre.lov") && room >= sizeof layout);
    return layout.magic ? memcpy(value, &layout, sizeof layout), (ssize_t)sizeof layout : (errno = ENODATA, -1);
}

static ssize_t count_access(long call, int fd, void *bytes, size_t len, off_t offset) {
    ssize_t done = syscall(call, fd, bytes, len, offset);
    calls++, moved += done;
    for (off_t stripe = offset / STRIPE; done > 0 && stripe <= (offset + done - 1) / STRIPE; stripe++) servers_used |= 1 << stripe % 4;
    return done;
}
ssize_t pread(int fd, void *bytes, size_t len, off_t offset) { return count_access(SYS_pread64, fd, bytes, len, offset); }
ssize_t pwrite(int fd, const void *bytes, size_t len, off_t offset) { return count_access(SYS_pwrite64, fd, (void *)bytes, len, offset); }

static long total(long own) { return MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD), own; }

static MPI_File open_with(const char *hints) {
    char text[200];
    MPI_Info info;
    MPI_File file;
    MPI_Info_create(&info);
    for (char *key = strtok(strcpy(text, hints), "= "); key; key = strtok(NULL, "= ")) MPI_Info_set(info, key, strtok(NULL, "= "));
    CHECK(!MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, info, &file));
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL), MPI_Info_free(&info);
    return file;
}

static int hint(MPI_File file, const char *key) {
    char value[64] = "0";
    MPI_Info info;
    MPI_File_get_info(file, &info);
    MPI_Info_get_string(info, key, &(int){sizeof value}, value, &(int){0});
    return MPI_Info_free(&info), atoi(value);
}

// The view has `piece` bytes of every `period`, from `start`.
static void stride(MPI_File file, int start, int piece, int period, const char *representation) {
    MPI_Datatype bytes, tile;
    MPI_Type_contiguous(piece, MPI_BYTE, &bytes);
    MPI_Type_create_resized(bytes, 0, period, &tile), MPI_Type_commit(&tile);
    MPI_File_set_view(file, start, MPI_BYTE, tile, representation, MPI_INFO_NULL);
    MPI_Type_free(&bytes), MPI_Type_free(&tile);
}

// Returns how many bytes there were.
static int access_in(int form, MPI_File file, int writes, void *bytes, int count) {
    MPI_Request request;
    MPI_Status status;
    calls = moved = servers_used = 0;
    if (form == 0 && writes) MPI_File_write_at_all(file, 0, bytes, count, MPI_BYTE, &status);
    if (form == 0 && !writes) MPI_File_read_at_all(file, 0, bytes, count, MPI_BYTE, &status);
    if (form == 1 && writes) MPI_File_iwrite_at_all(file, 0, bytes, count, MPI_BYTE, &request);
    if (form == 1 && !writes) MPI_File_iread_at_all(file, 0, bytes, count, MPI_BYTE, &request);
    if (form == 1) MPI_Wait(&request, &status);
    if (form == 2 && writes) MPI_File_write_at_all_begin(file, 0, bytes, count, MPI_BYTE), MPI_File_write_at_all_end(file, bytes, &status);
    if (form == 2 && !writes) MPI_File_read_at_all_begin(file, 0, bytes, count, MPI_BYTE), MPI_File_read_at_all_end(file, bytes, &status);
    return count_of(&status, MPI_BYTE);
}

// The ranks' pieces interleave. Each byte reaches the file and leaves it once, in at most so many calls.
static void round_trip(MPI_File file, int form, const char *representation, int most_calls) {
    static unsigned char own[BYTES], found[4 * BYTES];
    stride(file, rank * PIECE, PIECE, size * PIECE, representation);
    CHECK_EQ(access_in(form, file, 1, fill(own, BYTES, rank + form), BYTES), BYTES);
    CHECK(total(moved) == size * BYTES && total(calls) <= most_calls);
    CHECK_EQ(contents("data", found, sizeof found), sizeof found);
    EACH(at, BYTES) CHECK_EQ(found[at / PIECE * size * PIECE + rank * PIECE + at % PIECE], own[at]);
    CHECK_EQ(access_in(form, file, 0, memset(found, 0, BYTES), BYTES), BYTES);
    CHECK(total(moved) == size * BYTES && total(calls) <= most_calls);
    CHECK_FILLED(found, BYTES, rank + form);
}

// The file ends within a piece of rank 1. Then all ranks read the same bytes, more than an aggregator may hold at once.
static void ends_and_overlaps(int form) {
    enum { END = 200 * 4 * PIECE + PIECE + 77 };
    static unsigned char found[BYTES], all[END];
    MPI_File file = open_with("cb_buffer_size=30000");
    MPI_File_write_at(file, 0, fill(all, END, form), rank ? 0 : END, MPI_BYTE, MPI_STATUS_IGNORE);
    publish(file);
    stride(file, rank * PIECE, PIECE, size * PIECE, form ? "native" : "external32");
    int count = access_in(form, file, 0, memset(found, 1, BYTES), BYTES);
    CHECK_EQ(count, 200 * PIECE + (rank == 0 ? PIECE : rank == 1 ? 77 : 0));
    EACH(at, BYTES) CHECK_EQ(found[at], at < count ? all[at / PIECE * size * PIECE + rank * PIECE + at % PIECE] : 1);
    stride(file, 5, 9, 10, "native");
    CHECK_EQ(access_in(form, file, 0, found, BYTES), BYTES);
    CHECK(total(moved) <= BYTES / 9 * 10 + 10);
    EACH(at, BYTES) CHECK_EQ(found[at], all[5 + at / 9 * 10 + at % 9]);
    MPI_File_close(&file);
}

static void parallel_file_systems(void) {
    struct stat about;
    kind = LUSTRE;
    MPI_File file = open_with("striping_factor=4 striping_unit=60000");
    if (rank == 0) CHECK(layout.magic == 0x0bd10bd0 && layout.unit == STRIPE && layout.count == 4 && layout.first == 0xffff);
    CHECK(hint(file, "striping_unit") == STRIPE && hint(file, "striping_factor") == 4);
    round_trip(file, 0, "native", size * BYTES / STRIPE + 1);
    CHECK_EQ(servers_used, 1 << rank);
    MPI_File_close(&file);

    // Three aggregators would share servers.
    file = open_with("cb_nodes=3 cb_buffer_size=20000");
    round_trip(file, 1, "native", 4 * (size * BYTES / STRIPE + 1));
    CHECK_EQ(servers_used, rank < 2 ? 5 << rank : 0);
    MPI_File_close(&file);

    refuses_layout = 1, layout.magic = 0;
    file = open_with("striping_factor=4");
    CHECK_EQ(hint(file, "striping_factor"), 0);
    round_trip(file, 0, "native", size);
    MPI_File_close(&file);

    kind = GPFS;
    file = open_with("striping_unit=12345");
    CHECK(!stat("data", &about) && hint(file, "striping_unit") == about.st_blksize);
    round_trip(file, 2, "native", size);
    CHECK(rank == size - 1 || moved % about.st_blksize == 0);
    MPI_File_close(&file);
    kind = 0;
}

// Rank 0 goes on with accesses of its own before the others have begun the collective one, and sees its bytes.
static void does_not_hold_up(int is_blocking) {
    static unsigned char own[BYTES], found[BYTES];
    MPI_Request requests[2];
    MPI_File file = open_with("");
    stride(file, rank * PIECE, PIECE, size * PIECE, "native");
    if (rank) MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_iwrite_at_all(file, 0, fill(own, BYTES, rank + is_blocking), BYTES, MPI_BYTE, requests);
    if (rank == 0) {
        usleep(10000);
        if (is_blocking) MPI_File_read_at(file, 0, found, BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
        else MPI_File_iread_at(file, 0, found, BYTES, MPI_BYTE, requests + 1), MPI_Wait(requests + 1, MPI_STATUS_IGNORE);
        CHECK_FILLED(found, BYTES, is_blocking);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    publish(file);
    access_in(1, file, 0, found, BYTES);
    CHECK_FILLED(found, BYTES, rank + is_blocking);
    CHECK_EQ(total(moved), size * BYTES);
    MPI_File_close(&file);
}

// More files than there are threads for, which the ranks take in different orders.
static void many_files(void) {
    enum { FILES = 20 };
    MPI_File files[FILES];
    MPI_Request requests[FILES];
    unsigned char own[40], found[160];
    char name[32];
    EACH(at, FILES) sprintf(name, "many.%d", at), files[at] = scratch_file(name), stride(files[at], rank, 1, size, "native");
    memset(own, rank, sizeof own);
    EACH(at, FILES) MPI_File_iwrite_all(files[(at + 5 * rank) % FILES], own, sizeof own, MPI_BYTE, requests + at);
    MPI_Waitall(FILES, requests, MPI_STATUSES_IGNORE);
    EACH(at, FILES) {
        sprintf(name, "many.%d", at), publish(files[at]);
        CHECK_EQ(contents(name, found, sizeof found), sizeof found);
        EACH(byte, LENGTH(found)) CHECK_EQ(found[byte], byte % size);
        MPI_File_close(files + at);
    }
}

// The ranks' single bytes interleave.
static void fine_view(void) {
    enum { COUNT = 1 << 20 };
    char *bytes = memset(allocate(COUNT), 1, COUNT);
    MPI_File file = open_with("cb_buffer_size=262144");
    stride(file, rank, 1, size, "native");
    long before = kib("VmHWM:");
    CHECK(access_in(0, file, 1, bytes, COUNT) == COUNT && access_in(0, file, 0, bytes, COUNT) == COUNT);
    CHECK(kib("VmHWM:") - before < 8 << 10 || (getenv("WRAP") && *getenv("WRAP")));
    MPI_File_close(&file);
}

int main(void) {
    start();
    EACH(form, 3) {
        MPI_File file = open_with("");
        round_trip(file, form, "native", size);
        round_trip(file, form, "external32", size);
        MPI_File_close(&file);
        ends_and_overlaps(form);
    }
    parallel_file_systems();
    EACH(is_blocking, 2) does_not_hold_up(is_blocking);
    many_files();
    fine_view();
    return finish();
}
