// Ranks that reach one folder by different mounts see each other's bytes, sizes and names.
// scripts/test-nfs runs each part on NFS: two_hosts PART FOLDER_OF_RANK_0 FOLDER_OF_RANK_1.
// With no arguments they run here, with the locks that the prefix `nfs:` asks for.
// ours: MPICH may be built without that prefix.
#include <pthread.h>
#include <sys/stat.h>

#include "check.h"

enum { PIECE = 100, PIECES = 60, BYTES = PIECE * PIECES, CREATE = MPI_MODE_CREATE | MPI_MODE_RDWR };

static const char *prefix = "nfs:";
static unsigned char expected[BYTES], found[BYTES];

static void barrier(void) { MPI_Barrier(MPI_COMM_WORLD); }

static MPI_File open_file(MPI_Comm comm, const char *name, int mode) {
    char full[64];
    MPI_File file;
    snprintf(full, sizeof full, "%s%s", prefix, name);
    MPI_File_open(comm, full, mode, MPI_INFO_NULL, &file);
    return file;
}

static void publish(MPI_File file) {
    MPI_File_sync(file);
    barrier();
    MPI_File_sync(file);
}

static void check_contents(MPI_File file, int seed) {
    MPI_Status status;
    MPI_File_read_at(file, 0, found, BYTES, MPI_BYTE, &status);
    CHECK_EQ(count_of(&status, MPI_BYTE), BYTES);
    CHECK_FILLED(found, BYTES, seed);
    publish(file);
}

// Both ranks have the file's pages in their caches afterwards.
static MPI_File open_filled(const char *name, int seed) {
    MPI_File file = open_file(MPI_COMM_WORLD, name, CREATE);
    if (rank == 0) MPI_File_write_at(file, 0, fill(expected, BYTES, seed), BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    file = open_file(MPI_COMM_WORLD, name, MPI_MODE_RDWR);
    check_contents(file, seed);
    return file;
}

static void write_pieces(MPI_File file, int first, int step) {
    for (int at = first * PIECE; at < BYTES; at += step * PIECE)
        MPI_File_write_at(file, at, expected + at, PIECE, MPI_BYTE, MPI_STATUS_IGNORE);
}

static void pieces(void) {
    MPI_File file = open_filled("pieces", 1);
    fill(expected, BYTES, 2);
    write_pieces(file, rank, 2);
    barrier();
    MPI_File_close(&file);
    file = open_file(MPI_COMM_WORLD, "pieces", MPI_MODE_RDONLY);
    check_contents(file, 2);
    MPI_File_close(&file);
}

static void *write_other_pieces(void *file) { return write_pieces(file, 2 + rank, 4), NULL; }

static void threads(void) {
    pthread_t thread;
    MPI_File file = open_filled("threads", 1);
    fill(expected, BYTES, 2);
    CHECK(pthread_create(&thread, NULL, write_other_pieces, file) == 0);
    write_pieces(file, rank, 4);
    pthread_join(thread, NULL);
    publish(file);
    check_contents(file, 2);
    MPI_File_close(&file);
}

// The stripes begin in the middle of a page.
static void collective(void) {
    MPI_Datatype tile;
    MPI_File file = open_filled("collective", 1);
    fill(expected, BYTES, 2);
    if (rank == 1) MPI_File_write_at(file, 0, expected, 2 * PIECE, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_Type_vector(PIECES / 2 - 1, PIECE, 2 * PIECE, MPI_BYTE, &tile);
    MPI_Type_commit(&tile);
    MPI_File_set_view(file, (2 + rank) * PIECE, MPI_BYTE, tile, "native", MPI_INFO_NULL);
    MPI_File_write_all(file, expected + (2 + rank) * PIECE, 1, tile, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
    publish(file);
    check_contents(file, 2);
    MPI_Type_free(&tile);
    MPI_File_close(&file);
}

// In atomic mode a read sees the other rank's write with no sync.
static void fresh(void) {
    MPI_File file = open_filled("fresh", 0);
    MPI_File_set_atomicity(file, 1);
    for (int seed = 1; seed < 5; seed++) {
        if (rank == seed % 2) MPI_File_write_at(file, 0, fill(expected, BYTES, seed), BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
        barrier();
        check_contents(file, seed);
    }
    MPI_File_close(&file);
}

static void check_size(MPI_File file, MPI_Offset bytes) {
    MPI_Offset length;
    MPI_File_get_size(file, &length);
    CHECK_EQ(length, bytes);
    MPI_File_seek(file, 0, MPI_SEEK_END);
    MPI_File_get_position(file, &length);
    CHECK_EQ(length, bytes);
    barrier();
}

static void sizes(void) {
    MPI_File file = open_file(MPI_COMM_WORLD, "sizes", MPI_MODE_CREATE | MPI_MODE_WRONLY);
    check_size(file, 0);
    if (rank == 1) MPI_File_write_at(file, 0, fill(expected, BYTES, 3), BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
    publish(file);
    check_size(file, BYTES);
    MPI_File_preallocate(file, 5 * BYTES);
    check_size(file, 5 * BYTES);
    MPI_File_set_size(file, BYTES);
    check_size(file, BYTES);
    MPI_File_close(&file);
    file = open_file(MPI_COMM_WORLD, "sizes", MPI_MODE_RDONLY);
    check_size(file, BYTES);
    check_contents(file, 3);
    MPI_File_close(&file);
}

static void shared(void) {
    int counts[2] = {0, 0};
    MPI_File file = open_filled("shared", 1);
    memset(expected, rank, PIECE);
    for (int piece = 0; piece < PIECES / 2; piece++) MPI_File_write_shared(file, expected, PIECE, MPI_BYTE, MPI_STATUS_IGNORE);
    publish(file);
    MPI_File_read_at(file, 0, found, BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
    for (int at = 0; at < BYTES; at++) {
        CHECK(found[at] < 2 && found[at] == found[at - at % PIECE]);
        counts[found[at]]++;
    }
    CHECK_EQ(counts[0], counts[1]);
    MPI_File_close(&file);
}

// Each host learns that the name is absent.
static void miss(const char *name) {
    CHECK(access(name, F_OK) != 0);
    barrier();
}

static void names(void) {
    miss("new");
    MPI_File file = open_filled("new", 1);
    MPI_File_close(&file);

    if (rank == 0) CHECK(rename("new", "old") == 0);
    file = open_filled("new", 2);
    MPI_File_close(&file);

    miss("folder");
    if (rank == 0) CHECK(mkdir("folder", 0777) == 0);
    file = open_filled("folder/file", 3);
    MPI_File_close(&file);

    miss("alone");
    if (rank == 0) file = open_file(MPI_COMM_SELF, "alone", CREATE), MPI_File_close(&file);
    barrier();
    if (rank == 1) MPI_File_delete("alone", MPI_INFO_NULL);

    file = open_file(MPI_COMM_WORLD, "folder/file", MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE);
    MPI_File_close(&file);
    if (rank == 0) CHECK(rmdir("folder") == 0);
}

// The export has 8 MiB.
static void full(void) {
    enum { TOO_MUCH = 12 << 20 };
    MPI_File file = open_file(MPI_COMM_WORLD, "full", CREATE | MPI_MODE_DELETE_ON_CLOSE);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    int written = MPI_File_write_at(file, 0, allocate(TOO_MUCH), rank * TOO_MUCH, MPI_BYTE, MPI_STATUS_IGNORE);
    int closed = MPI_File_close(&file);
    if (rank == 1) CHECK_ERROR(written ? written : closed, MPI_ERR_NO_SPACE);
}

int main(int count, char **words) {
#define PART(name) {#name, name}
    struct { const char *name; void (*run)(void); } parts[] = {
        PART(pieces), PART(threads), PART(collective), PART(fresh), PART(sizes), PART(shared), PART(names), PART(full),
    };
    int ran = 0;
    start_with(MPI_THREAD_MULTIPLE);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    if (count > 1) {
        prefix = "";
        CHECK(chdir(words[2 + rank]) == 0);
    }
    for (int at = 0; at < LENGTH(parts); at++)
        if (count > 1 ? strcmp(words[1], parts[at].name) == 0 : parts[at].run != full) parts[at].run(), ran++;
    CHECK(ran > 0);
    return finish();
}
