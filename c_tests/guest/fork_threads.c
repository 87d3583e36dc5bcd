// A forked child finds no lock held, whichever calls the other threads of its parent were making.
// ours: other MPIs promise none of this.
// once: it sends only to itself.
// ranks: 1
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "check.h"

#ifdef OPEN_MPI
int main(void) { skip("Open MPI's header has no events"); }
#else

enum { FORKS = 300 };

static atomic_int is_over, may_ask;
static int event;

static void on_event(MPI_T_event_instance instance, MPI_T_event_registration handle, MPI_T_cb_safety safety, void *state) {
    (void)instance, (void)handle, (void)safety, (void)state;
}

static void make_group(void) {
    MPI_Group group;
    MPI_Comm_group(MPI_COMM_WORLD, &group);
    MPI_Group_free(&group);
}

static void local_calls(void) {
    MPI_T_event_registration registration;
    MPI_Info info;
    int *value, found;
    make_group();
    MPI_Comm_get_info(MPI_COMM_WORLD, &info);
    MPI_Info_free(&info);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &value, &found);
    CHECK(!found || *value == 0);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &value, &found);
    CHECK(found && *value >= 1);
    CHECK(!MPI_T_event_handle_alloc(event, NULL, MPI_INFO_NULL, &registration));
    CHECK(!MPI_T_event_handle_free(registration, NULL, NULL));
}

// It comes in once just as the fork begins, and so takes the bias of a lock from the forking thread.
static void *ask_at_the_fork(void *unused) {
    for (; !is_over; usleep(20))
        if (atomic_exchange(&may_ask, 0)) make_group();
    return unused;
}

static void *keep_busy(void *unused) {
    for (int out = 0, in; !is_over;) {
        local_calls();
        MPI_Sendrecv(&out, 1, MPI_INT, 0, 0, &in, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    }
    return unused;
}

static void fork_beside(void *(*other)(void *), int calls_between) {
    pthread_t thread;
    is_over = 0;
    pthread_create(&thread, NULL, other, NULL);
    for (int round = 0, status = -1; round < FORKS; round++) {
        for (int at = 0; at < calls_between; at++) make_group();
        may_ask = 1;
        pid_t child = fork();
        if (!child) {
            alarm(20);
            local_calls();
            _exit(0);
        }
        CHECK_EQ(waitpid(child, &status, 0), child);
        CHECK_EQ(status, 0);
    }
    is_over = 1;
    pthread_join(thread, NULL);
}

int main(void) {
    MPI_T_event_registration registration;
    int level;
    start_with(MPI_THREAD_MULTIPLE);
    CHECK(!MPI_T_init_thread(MPI_THREAD_MULTIPLE, &level) && !MPI_T_event_get_index("receive_matched", &event));
    CHECK(!MPI_T_event_handle_alloc(event, NULL, MPI_INFO_NULL, &registration));
    CHECK(!MPI_T_event_register_callback(registration, MPI_T_CB_REQUIRE_THREAD_SAFE, MPI_INFO_NULL, NULL, on_event));
    fork_beside(ask_at_the_fork, 1500);
    fork_beside(keep_busy, 0);
    return finish();
}
#endif
