// Each error reaches the handler of the right object, once, and a handler lives as long as something uses it.
// once: it needs no particular transport
#include "chapter.h"

// What the last handler was given.
static struct {
    int calls, code;
    long object;
} seen;

static void on_error(MPI_Comm *comm, int *code, ...) { seen.calls++, seen.object = (long)*comm, seen.code = *code; }

static void on_win_error(MPI_Win *win, int *code, ...) { seen.calls++, seen.object = (long)*win, seen.code = *code; }

static void on_file_error(MPI_File *file, int *code, ...) {
    seen.calls++, seen.object = (long)*file, seen.code = *code;
}

#define CHECK_SEEN(expected_object, class) \
    do { \
        CHECK_EQ(seen.calls, 1); \
        CHECK_EQ(seen.object, expected_object); \
        CHECK_ERROR(seen.code, class); \
        seen.calls = 0; \
    } while (0)

// The call runs the handler of this object, and then returns the error.
#define CHECK_RAISES(call, object, class) \
    do { \
        CHECK_ERROR(call, class); \
        CHECK_SEEN(object, class); \
    } while (0)

#define CHECK_HANDLER(get, object, expected) \
    do { \
        MPI_Errhandler current; \
        get(object, &current); \
        CHECK_EQ(current, expected); \
        MPI_Errhandler_free(&current); \
        CHECK_EQ(current, MPI_ERRHANDLER_NULL); \
    } while (0)

static MPI_Comm comm_with_handler(void) {
    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    CHECK_HANDLER(MPI_Comm_get_errhandler, comm, handler);
    MPI_Errhandler_free(&handler);
    return comm;
}

static void communicators(void) {
    MPI_Comm comm = comm_with_handler(), children[4];
    MPI_Request request;
    CHECK_RAISES(MPI_Send(NULL, 0, MPI_INT, size, 0, comm), comm, MPI_ERR_RANK);
    CHECK_RAISES(MPI_Bcast(&rank, 1, MPI_DATATYPE_NULL, 0, comm), comm, MPI_ERR_TYPE);
    CHECK_EQ(MPI_Comm_call_errhandler(comm, MPI_ERR_IO), MPI_SUCCESS);
    CHECK_SEEN(comm, MPI_ERR_IO);

    // New communicators inherit it, and keep it when their parent changes.
    MPI_Comm_dup(comm, &children[0]);
    MPI_Comm_split(comm, 0, 0, &children[1]);
    MPI_Cart_create(comm, 1, &size, (int[]){0}, 0, &children[2]);
    MPI_Comm_idup(comm, &children[3], &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
#ifdef UNDERWAY // MPICH 4.0 gives this error to MPI_COMM_WORLD.
    CHECK_FAILS(MPI_Comm_set_errhandler(comm, MPI_ERRHANDLER_NULL));
#endif
    CHECK_EQ(seen.calls, 0);
    MPI_Comm_free(&comm);
    for (int i = 0; i < LENGTH(children); i++) {
        CHECK_RAISES(MPI_Probe(0, -5, children[i], MPI_STATUS_IGNORE), children[i], MPI_ERR_TAG);
        MPI_Comm_free(&children[i]);
    }
}

static void failed_receives(void) {
    MPI_Comm comm = comm_with_handler();
    int in;
    MPI_Send((int[]){1, 2}, 2, MPI_INT, right(), 0, comm);
    CHECK_RAISES(MPI_Recv(&in, 1, MPI_INT, left(), 0, comm, MPI_STATUS_IGNORE), comm, MPI_ERR_TRUNCATE);
#ifdef UNDERWAY // MPICH 4.0 gives the errors of requests to MPI_COMM_WORLD.
    MPI_Request request;
    MPI_Status status;
    MPI_Message message;
    for (int tag = 1; tag <= 3; tag++) MPI_Send((int[]){1, 2}, 2, MPI_INT, right(), tag, comm);
    MPI_Irecv(&in, 1, MPI_INT, left(), 1, comm, &request);
    CHECK_RAISES(MPI_Wait(&request, &status), comm, MPI_ERR_TRUNCATE);
    MPI_Mprobe(left(), 2, comm, &message, &status);
    CHECK_RAISES(MPI_Mrecv(&in, 1, MPI_INT, &message, &status), comm, MPI_ERR_TRUNCATE);
    MPI_Irecv(&in, 1, MPI_INT, left(), 3, comm, &request);
    CHECK_ERROR(MPI_Waitall(1, &request, &status), MPI_ERR_IN_STATUS);
    CHECK(seen.calls == 1 && seen.object == (long)comm);
    seen.calls = 0;
#endif
    MPI_Comm_free(&comm);
}

// MPI 4 gives these to MPI_COMM_SELF, and MPICH 4.0 still to MPI_COMM_WORLD.
static void errors_without_an_object(void) {
    const MPI_Comm owner = HAS_MPI_4_1 ? MPI_COMM_SELF : MPI_COMM_WORLD;
    MPI_Errhandler handler;
    int value;
    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(owner, handler);
    CHECK_RAISES(MPI_Type_size(MPI_DATATYPE_NULL, &value), owner, MPI_ERR_TYPE);
    CHECK_RAISES(MPI_Comm_size(MPI_COMM_NULL, &value), owner, MPI_ERR_COMM);
    CHECK_RAISES(MPI_Win_fence(0, MPI_WIN_NULL), owner, MPI_ERR_WIN);
    MPI_Errhandler_free(&handler);
    CHECK_RAISES(MPI_Comm_create_errhandler(NULL, &handler), owner, MPI_ERR_ARG);
    CHECK_FAILS(MPI_Errhandler_free(&handler));
    seen.calls = 0;
    make_errors_fatal();
}

static void windows(void) {
    MPI_Comm comm = comm_with_handler();
    MPI_Errhandler handler;
    MPI_Win win;
    CHECK_RAISES(MPI_Win_create(&rank, -1, 1, MPI_INFO_NULL, comm, &win), comm, MPI_ERR_SIZE);
    MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &win);
    CHECK_HANDLER(MPI_Win_get_errhandler, win, MPI_ERRORS_ARE_FATAL);
    MPI_Win_create_errhandler(on_win_error, &handler);
    MPI_Win_set_errhandler(win, handler);
    CHECK_HANDLER(MPI_Win_get_errhandler, win, handler);
#ifdef UNDERWAY // MPICH takes a handler of the wrong kind.
    CHECK_FAILS(MPI_Comm_set_errhandler(comm, handler));
    seen.calls = 0;
#endif
    MPI_Errhandler_free(&handler);
    MPI_Comm_free(&comm);
    CHECK_RAISES(MPI_Win_lock(MPI_LOCK_SHARED, size, 0, win), win, MPI_ERR_RANK);
    CHECK_EQ(MPI_Win_call_errhandler(win, MPI_ERR_IO), MPI_SUCCESS);
    CHECK_SEEN(win, MPI_ERR_IO);
    MPI_Win_free(&win);
}

// MPI_FILE_NULL has the handler for calls without a file, and new files start with it.
static void files(void) {
    const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR;
    MPI_Errhandler handler;
    MPI_File before, after;
    CHECK_HANDLER(MPI_File_get_errhandler, MPI_FILE_NULL, MPI_ERRORS_RETURN);
    MPI_File_open(MPI_COMM_WORLD, "file", mode, MPI_INFO_NULL, &before);
    MPI_File_create_errhandler(on_file_error, &handler);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    CHECK_RAISES(MPI_File_delete("missing", MPI_INFO_NULL), MPI_FILE_NULL, MPI_ERR_NO_SUCH_FILE);
    MPI_File_open(MPI_COMM_WORLD, "file", mode, MPI_INFO_NULL, &after);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
    CHECK_HANDLER(MPI_File_get_errhandler, after, handler);
    CHECK_RAISES(MPI_File_seek(after, -1, MPI_SEEK_SET), after, MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_seek(before, -1, MPI_SEEK_SET), MPI_ERR_ARG);
    CHECK_EQ(seen.calls, 0);

    MPI_File_set_errhandler(before, handler);
#ifdef UNDERWAY // MPICH 4.0 does not count the reference of a file that inherited it.
    MPI_Errhandler_free(&handler);
#endif
    CHECK_EQ(MPI_File_call_errhandler(before, MPI_ERR_IO), MPI_SUCCESS);
    CHECK_SEEN(before, MPI_ERR_IO);
    MPI_File_close(&before);
    MPI_File_close(&after);
}

#if HAS_MPI_4_1
static void on_error_x(MPI_Comm comm, int code, void *state) {
    CHECK(!*(int *)state);
    on_error(&comm, &code);
}

static void on_win_error_x(MPI_Win win, int code, void *state) {
    CHECK(!*(int *)state);
    on_win_error(&win, &code);
}

static void on_file_error_x(MPI_File file, int code, void *state) {
    CHECK(!*(int *)state);
    on_file_error(&file, &code);
}

static void destroy(void *state) { ++*(int *)state; }

// The state of these is destroyed with the last object that uses them.
static void handlers_with_a_state(void) {
    int destroyed[3] = {0};
    MPI_Errhandler handlers[3];
    MPI_Comm comm = reversed_world();
    MPI_Win win;
    MPI_File file;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_File_open(MPI_COMM_WORLD, "file", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    MPIX_Comm_create_errhandler_x(on_error_x, destroy, &destroyed[0], &handlers[0]);
    MPIX_Win_create_errhandler_x(on_win_error_x, destroy, &destroyed[1], &handlers[1]);
    MPIX_File_create_errhandler_x(on_file_error_x, destroy, &destroyed[2], &handlers[2]);
    MPI_Comm_set_errhandler(comm, handlers[0]);
    MPI_Win_set_errhandler(win, handlers[1]);
    MPI_File_set_errhandler(file, handlers[2]);
    for (int i = 0; i < 3; i++) MPI_Errhandler_free(&handlers[i]);
    CHECK_RAISES(MPI_Comm_rank(comm, NULL), comm, MPI_ERR_ARG);
    CHECK_RAISES(MPI_Win_get_group(win, NULL), win, MPI_ERR_ARG);
    CHECK_RAISES(MPI_File_seek(file, -1, MPI_SEEK_SET), file, MPI_ERR_ARG);
    MPI_Comm_free(&comm);
    MPI_Win_free(&win);
    MPI_File_close(&file);
    CHECK_ARRAY(destroyed, 1, 1, 1);
}
#endif

int main(void) {
    start();
    CHECK_HANDLER(MPI_Comm_get_errhandler, MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    communicators();
    failed_receives();
    errors_without_an_object();
    windows();
    files();
#if HAS_MPI_4_1
    handlers_with_a_state();
#endif
    return finish();
}
