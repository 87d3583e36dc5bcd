// Nonblocking and split accesses return before they are done, and end while the rank stays out of MPI. Fine views keep
// what others write between their pieces, whatever the hints.
// ours: it relies on our locks and our progress.
// ranks: 3
#include "chapters/files.h"
#include "progress/away.h"
#include <sys/stat.h>

// The fine views reach into the file's second huge page.
enum { BYTES = 1 << 20, INTS = 140000 };

// With the prefix, a write takes a lock. Rank 1 holds that until rank 0 has returned.
static void returns_at_once(int form) {
    static char bytes[BYTES], found[BYTES];
    MPI_File file = scratch_file("nfs:held");
    MPI_Request request;
    MPI_Status status;
    int descriptor = rank == 1 ? open("held", O_RDWR) : -1, count = rank ? 0 : BYTES;
    if (rank == 1) CHECK(!lockf(descriptor, F_LOCK, 0));
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank) stay_away_until("returned", form);
    fill(bytes, BYTES, form);
    if (form == 0) MPI_File_iwrite(file, bytes, count, MPI_BYTE, &request);
    if (form == 1) MPI_File_iwrite_at_all(file, 0, bytes, count, MPI_BYTE, &request);
    if (form == 2) MPI_File_iwrite_shared(file, bytes, count, MPI_BYTE, &request);
    if (form == 3) MPI_File_write_ordered_begin(file, bytes, count, MPI_BYTE);
    if (rank == 0) CHECK_EQ(contents("held", found, BYTES), 0);
    if (rank == 0) tell("returned", form);
    if (rank == 1) close(descriptor);
    while (contents("held", found, BYTES) < BYTES) usleep(500);
    CHECK_FILLED(found, BYTES, form);
    if (form == 3) MPI_File_write_ordered_end(file, bytes, &status);
    else MPI_Wait(&request, &status);
    CHECK_EQ(count_of(&status, MPI_BYTE), count);
    MPI_File_close(&file);
}

static int threads(void) {
    struct stat tasks;
    CHECK(!stat("/proc/self/task", &tasks));
    return (int)tasks.st_nlink - 2;
}

static void one_thread_until_closed(void) {
    int before = threads(), value;
    MPI_File file = scratch_file("again");
    MPI_Request request;
    for (int round = 0; round < 50; round++) {
        MPI_File_iwrite_at(file, rank * sizeof round, &round, 1, MPI_INT, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_File_iread_at(file, rank * sizeof round, &value, 1, MPI_INT, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(value == round && threads() == before + 1);
    }
    MPI_File_close(&file);
    while (threads() > before) usleep(500);
}

// Each rank has every fourth int. The fourth lane is written beforehand, in its first half only.
static void interleave(const char *name, const char *hints, int form) {
    static int own[INTS], all[4 * INTS + 1];
    char text[200], value[64];
    MPI_Datatype lane;
    MPI_Request request;
    MPI_Info info;
    MPI_File file;
    int found;
    MPI_Info_create(&info);
    for (char *key = strtok(strcpy(text, hints), "= "); key; key = strtok(NULL, "= ")) MPI_Info_set(info, key, strtok(NULL, "= "));
    CHECK(!MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, info, &file));
    MPI_Info_free(&info), MPI_File_get_info(file, &info);
    for (char *key = strtok(strcpy(text, hints), "= "); key; key = strtok(NULL, "= ")) {
        MPI_Info_get_string(info, key, &(int){sizeof value}, value, &found);
        CHECK(found && !strcmp(value, strtok(NULL, "= ")));
    }
    ERASE(all);
    if (rank == 0) CHECK(!MPI_File_write(file, all, 2 * INTS, MPI_INT, MPI_STATUS_IGNORE));
    MPI_Type_create_resized(MPI_INT, 0, 4 * sizeof(int), &lane), MPI_Type_commit(&lane);
    MPI_File_set_view(file, rank * sizeof(int), MPI_INT, lane, "native", MPI_INFO_NULL);
    for (int at = 0; at < INTS; at++) own[at] = 4 * at + rank;
    if (form == 0) CHECK(!MPI_File_write(file, own, INTS, MPI_INT, MPI_STATUS_IGNORE));
    if (form == 1) CHECK(!MPI_File_write_all(file, own, INTS, MPI_INT, MPI_STATUS_IGNORE));
    if (form == 2) CHECK(!MPI_File_iwrite_all(file, own, INTS, MPI_INT, &request) && !MPI_Wait(&request, MPI_STATUS_IGNORE));
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(contents("fine", all, sizeof all), (4 * INTS - 1) * sizeof(int));
    for (int at = 0; at < 4 * INTS - 1; at++) CHECK_EQ(all[at], at % 4 < 3 ? at : at < 2 * INTS ? -1 : 0);
    MPI_File_close(&file), MPI_Type_free(&lane), MPI_Info_free(&info);
}

int main(void) {
    const char *hints[] = {"", "romio_ds_write=disable", "romio_ds_write=enable romio_cb_write=disable",
                           "romio_cb_write=enable cb_nodes=2 cb_buffer_size=10000 striping_unit=4096"};
    start();
    one_thread_until_closed();
    for (int form = 0; form < 4; form++) returns_at_once(form);
    for (int at = 0; at < 6 * LENGTH(hints); at++) interleave(at % 2 ? "nfs:fine" : "fine", hints[at / 6], at % 3);
    return finish();
}
