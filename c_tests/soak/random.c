// A random but correct program: every rank draws the same steps from a seed, and checks every byte.
// usage: random [SEED [STEPS]]. With STORM set, a timer signal interrupts the ranks all the time. WITHOUT names kinds of
// step to leave out.
// ours: on few CPUs it takes other libraries too long.
// ranks: 2 5
// timeout: 240
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>

#include "transfers.h"

static char *program;

static void step(struct actor *it, int is_nested);

// Takes a few steps on another communicator.
static void visit(struct actor *it, MPI_Comm comm) {
    MPI_Comm home = it->comm;
    join(it, comm);
    for (int steps = 1 + draw(it, 3); steps > 0; steps--) step(it, 1);
    join(it, home);
}

// Duplicates get endpoints of their own. Messages on all of them are in flight during other steps, and end in any order.
static void endpoints(struct actor *it) {
    enum { MOST = 3 };
    int count = 1 + draw(it, MOST), bytes = length(it, ROOM), seed = draw(it, 1000);
    int to = (it->rank + 1) % it->size, from = (it->rank + it->size - 1) % it->size;
    char *out[MOST], *in[MOST];
    MPI_Request requests[2 * MOST];
    MPI_Comm comms[MOST] = {0};
    for (int at = 0; at < count; at++) {
        MPI_Comm_dup(it->comm, comms + at);
        out[at] = fill(allocate(bytes), bytes, seed + it->rank + at), in[at] = allocate(bytes);
        MPI_Irecv(in[at], bytes, MPI_BYTE, from, 4, comms[at], requests + at);
        MPI_Isend(out[at], bytes, MPI_BYTE, to, 4, comms[at], requests + count + at);
    }
    visit(it, comms[draw(it, count)]);
    for (int left = 2 * count, done; left > 0; left--) {
        MPI_Waitany(2 * count, requests, &done, MPI_STATUS_IGNORE);
        if (done < count) CHECK_FILLED(in[done], bytes, seed + from + done);
    }
    for (int at = 0; at < count; at++) MPI_Comm_free(comms + at), free(out[at]), free(in[at]);
}

// The disconnect must complete a send whose request has been freed.
static void disconnect(struct actor *it, MPI_Comm comm) {
    struct actor there = *it;
    MPI_Request request;
    int bytes = length(it, ROOM), seed = draw(it, 1000);
    join(&there, comm);
    int to = (there.rank + 1) % there.size, from = (there.rank + there.size - 1) % there.size;
    MPI_Isend(fill(it->out, bytes, seed + there.rank), bytes, MPI_BYTE, to, 5, comm, &request);
    MPI_Request_free(&request);
    MPI_Recv(it->in, bytes, MPI_BYTE, from, 5, comm, MPI_STATUS_IGNORE);
    MPI_Comm_disconnect(&comm);
    memset(it->out, 0, bytes);
    CHECK_FILLED(it->in, bytes, seed + from);
}

#if MPI_VERSION >= 4
static void sessions(struct actor *it) {
    char tag[32];
    MPI_Session session;
    MPI_Group group;
    MPI_Info hints;
    MPI_Comm comm;
    MPI_Info_create(&hints), MPI_Info_set(hints, "thread_level", "MPI_THREAD_MULTIPLE");
    MPI_Session_init(hints, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    snprintf(tag, sizeof tag, "soak.%d", it->thread);
    MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    visit(it, comm);
    if (draw(it, 2)) disconnect(it, comm);
    else MPI_Comm_free(&comm);
    MPI_Group_free(&group), MPI_Info_free(&hints);
    MPI_Session_finalize(&session);
}
#endif

// Parents and children take a few steps as one group.
static void meet(struct actor *it, MPI_Comm inter, int is_child) {
    MPI_Comm all;
    MPI_Intercomm_merge(inter, is_child, &all);
    MPI_Bcast(&it->state, 1, MPI_UINT64_T, 0, all);
    MPI_Bcast(&it->thread, 1, MPI_INT, 0, all);
    visit(it, all);
    disconnect(it, all);
    MPI_Comm_disconnect(&inter);
}

static void spawn(struct actor *it) {
    MPI_Comm children;
    MPI_Comm_spawn(program, MPI_ARGV_NULL, 1 + draw(it, 2), MPI_INFO_NULL, it->size - 1, it->comm, &children, MPI_ERRCODES_IGNORE);
    meet(it, children, 0);
}

static void step(struct actor *it, int is_nested) {
#define KIND(name, weight, can_nest) {#name, name, weight, can_nest}
    static const struct { const char *name; void (*take)(struct actor *); int weight, can_nest; } kinds[] = {
        KIND(messages, 24, 1), KIND(collective, 12, 1), KIND(one_sided, 12, 0), KIND(buffered, 6, 1),
        KIND(files, 3, 1), KIND(endpoints, 3, 0), KIND(spawn, 1, 0),
#if MPI_VERSION >= 4
        KIND(partitions, 6, 1), KIND(sessions, 2, 0),
#endif
    };
    int kind = draw(it, LENGTH(kinds));
    while ((int)draw(it, kinds[0].weight) >= kinds[kind].weight || (is_nested && !kinds[kind].can_nest)) kind = draw(it, LENGTH(kinds));
    if (!strstr(getenv("WITHOUT") ?: "", kinds[kind].name)) kinds[kind].take(it);
}

static void *act(void *argument) {
    struct actor *it = argument;
    for (int steps = it->steps; steps > 0; steps--) step(it, 0);
    return NULL;
}

static void run_threads(int seed, int steps) {
    int threads = 1 + seed % THREADS;
    struct actor actors[THREADS];
    pthread_t others[THREADS];
    if (rank == 0) printf("seed %d\n", seed), fflush(stdout);
    for (int at = 0; at < threads; at++) {
        struct actor *it = actors + at;
        MPI_Aint bytes = sizeof(long) + (MPI_Aint)size * SLOT;
        MPI_Comm comm;
        *it = (struct actor){.state = seed * THREADS + at, .thread = at, .steps = steps, .out = allocate(ROOM), .in = allocate(ROOM)};
        MPI_Comm_dup(MPI_COMM_WORLD, &comm), join(it, comm);
        if (draw(it, 2)) MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, it->comm, &it->memory, &it->win);
        else MPI_Win_create(it->memory = allocate(bytes), bytes, 1, MPI_INFO_NULL, it->comm, &it->win);
        memset(it->memory, 0, sizeof(long));
        MPI_Barrier(it->comm);
    }
    for (int at = 1; at < threads; at++) pthread_create(others + at, NULL, act, actors + at);
    act(actors);
    for (int at = 1; at < threads; at++) pthread_join(others[at], NULL);
    for (int at = 0; at < threads; at++) MPI_Win_free(&actors[at].win);
}

static void ignore(int signal) { (void)signal; }

int main(int count, char **words) {
    // Every thread may have one step's messages in it, and those of the step before may not have been released yet.
    int room = 2 * THREADS * (ROOM + MESSAGES * MPI_BSEND_OVERHEAD);
    void *buffer = allocate(room);
    MPI_Comm parents;
    program = words[0];
    if (getenv("STORM")) {
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    }
    start_with(MPI_THREAD_MULTIPLE);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_Buffer_attach(buffer, room);
    MPI_Comm_get_parent(&parents);
    if (parents == MPI_COMM_NULL) run_threads(count > 1 ? atoi(words[1]) : 0, count > 2 ? atoi(words[2]) : 100);
    else meet(&(struct actor){.comm = MPI_COMM_WORLD, .out = allocate(ROOM), .in = allocate(ROOM)}, parents, 1);
    MPI_Buffer_detach(&buffer, &room);
    return finish();
}
