// A registration's free callback is its last, whichever thread frees it, and threads that share a handle lose no count.
// ours: the events and variables are ours.
// once: it sends only to itself.
// ranks: 1
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "check.h"

#ifdef OPEN_MPI
int main(void) { skip("Open MPI's header has no events"); }
#else

enum { MESSAGES = 20000 };

struct tool {
    MPI_T_event_registration handle;
    int pauses, frees_itself;
    atomic_int events, is_inside, freed;
};

static sem_t paused, resumed;
static MPI_T_pvar_session session;
static MPI_T_pvar_handle bytes;
static atomic_llong counted;
static atomic_int is_over;

static void on_free(MPI_T_event_registration handle, MPI_T_cb_safety safety, void *state) {
    struct tool *tool = state;
    (void)safety;
    CHECK(handle == tool->handle && !tool->is_inside);
    tool->freed++;
}

static void on_event(MPI_T_event_instance event, MPI_T_event_registration handle, MPI_T_cb_safety safety, void *state) {
    struct tool *tool = state;
    (void)event, (void)safety;
    tool->is_inside = 1;
    tool->events++;
    if (tool->pauses) sem_post(&paused), sem_wait(&resumed);
    if (tool->frees_itself) CHECK(!MPI_T_event_handle_free(handle, tool, on_free));
    CHECK(!tool->freed);
    tool->is_inside = 0;
}

static void *send_one(void *unused) {
    int out = 0, in;
    MPI_Sendrecv(&out, 1, MPI_INT, 0, 0, &in, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    return unused;
}

static void registrations(void) {
    static struct tool tools[] = {{.pauses = 1}, {.pauses = 0}, {.frees_itself = 1}};
    pthread_t thread;
    int index;
    CHECK(!MPI_T_event_get_index("receive_completed", &index) && !sem_init(&paused, 0, 0) && !sem_init(&resumed, 0, 0));
    for (struct tool *tool = tools; tool < tools + LENGTH(tools); tool++) {
        CHECK(!MPI_T_event_handle_alloc(index, NULL, MPI_INFO_NULL, &tool->handle));
        CHECK(!MPI_T_event_register_callback(tool->handle, MPI_T_CB_REQUIRE_THREAD_SAFE, MPI_INFO_NULL, tool, on_event));
    }
    pthread_create(&thread, NULL, send_one, NULL);
    sem_wait(&paused);
    // The first is in its callback, and the second has yet to get the same event.
    for (int at = 0; at < 2; at++) CHECK(!MPI_T_event_handle_free(tools[at].handle, &tools[at], on_free));
    CHECK(!tools[0].freed && tools[1].freed);
    sem_post(&resumed);
    pthread_join(thread, NULL);
    send_one(NULL);
    for (int at = 0; at < LENGTH(tools); at++) CHECK(tools[at].freed == 1 && tools[at].events == (at != 1));
}

static void *drain(void *unused) {
    long long value;
    do {
        CHECK(!MPI_T_pvar_readreset(session, bytes, &value));
        counted += value;
    } while (!is_over);
    return unused;
}

static void shared_handle(void) {
    pthread_t threads[2];
    int index, count;
    CHECK(!MPI_T_pvar_get_index("shm_bytes_sent", MPI_T_PVAR_CLASS_AGGREGATE, &index) && !MPI_T_pvar_session_create(&session));
    CHECK(!MPI_T_pvar_handle_alloc(session, index, NULL, &bytes, &count) && !MPI_T_pvar_start(session, bytes));
    for (int at = 0; at < LENGTH(threads); at++) pthread_create(&threads[at], NULL, drain, NULL);
    for (int at = 0; at < MESSAGES; at++) {
        MPI_T_pvar_handle other;
        send_one(NULL);
        // Another handle must not disturb the count.
        if (at % 100 == 0) CHECK(!MPI_T_pvar_handle_alloc(session, index, NULL, &other, &count));
    }
    is_over = 1;
    for (int at = 0; at < LENGTH(threads); at++) pthread_join(threads[at], NULL);
    drain(NULL);
    CHECK_EQ(counted, MESSAGES * sizeof(int));
}

int main(void) {
    int level;
    start_with(MPI_THREAD_MULTIPLE);
    CHECK(!MPI_T_init_thread(MPI_THREAD_MULTIPLE, &level));
    registrations();
    shared_handle();
    CHECK(!MPI_T_finalize());
    return finish();
}
#endif
