// Sessions before, beside and after the world model: their sets, communicators, handlers and buffers.
// ours: MPICH 4.0 has only a part of sessions.
// ranks: 1 3
#include "chapter.h"

static int heard;
static MPI_Session heard_of;

static void on_error(MPI_Session *session, int *code, ...) { heard = class_of(*code), heard_of = *session; }

static MPI_Comm comm_of(MPI_Session session, const char *set) {
    MPI_Group group;
    MPI_Comm comm;
    MPI_Group_from_session_pset(session, set, &group);
    MPI_Comm_create_from_group(group, set, MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    MPI_Group_free(&group);
    return comm;
}

static const char *value_of(MPI_Info info, const char *key) {
    static char value[64];
    int length = sizeof value, found;
    MPI_Info_get_string(info, key, &length, value, &found);
    MPI_Info_free(&info);
    return found ? value : "";
}

// A whole life of a session, with a sum over all ranks.
static void use_one(void) {
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Comm comm = comm_of(session, "mpi://WORLD");
    int sum = 1;
    rank = rank_in(comm), size = size_of(comm);
    CHECK(!MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm) && sum == size);
    MPI_Comm_disconnect(&comm);
    MPI_Session_finalize(&session);
    CHECK_EQ(session, MPI_SESSION_NULL);
}

static void sets(MPI_Session session) {
    char name[MPI_MAX_PSET_NAME_LEN] = "untouched";
    int count, length = 0;
    MPI_Info info;
    MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count);
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, name);
    CHECK(count == 3 && length == sizeof "mpi://WORLD" && !strcmp(name, "untouched"));
    for (int at = 0; at < count; at++) {
        MPI_Session_get_nth_pset(session, MPI_INFO_NULL, at, &(int){sizeof name}, name);
        MPI_Session_get_pset_info(session, name, &info);
        MPI_Comm comm = comm_of(session, name), node;
        MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
        CHECK_EQ(atoi(value_of(info, "mpi_size")), size_of(comm));
        CHECK_EQ(size_of(comm), at == 0 ? size : size_of(node));
        CHECK(at != 1 || size_of(comm) == 1);
        MPI_Comm_free(&node), MPI_Comm_free(&comm);
    }
}

// Rank 0 takes no part.
static void without_first(MPI_Session session) {
    MPI_Group world, own, other;
    MPI_Comm inter;
    if (rank == 0 || size < 3) return;
    MPI_Group_from_session_pset(session, "mpi://world", &world);
    MPI_Group_incl(world, 1, &rank, &own), MPI_Group_incl(world, 1, &(int){3 - rank}, &other);
    MPI_Intercomm_create_from_groups(own, 0, other, 0, "pair", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &inter);
    int theirs = rank;
    MPI_Sendrecv_replace(&theirs, 1, MPI_INT, 0, 0, 0, 0, inter, MPI_STATUS_IGNORE);
    CHECK_EQ(theirs, 3 - rank);
    MPI_Comm_free(&inter), MPI_Group_free(&world), MPI_Group_free(&own), MPI_Group_free(&other);
}

#ifdef UNDERWAY // Open MPI's header lacks these.
static void on_error_x(MPI_Session session, int code, void *state) { *(int *)state = class_of(code), heard_of = session; }

static void extras(MPI_Session session) {
    static char space[1000];
    void *address;
    int value = 7, room, state = 0;
    MPI_Request request;
    MPI_Errhandler handler;
    MPI_Comm parent = comm_of(session, "mpi://SELF"), comm;
    MPI_Comm_dup(parent, &comm);
    CHECK_ERROR(MPI_Bsend(&value, 1, MPI_INT, 0, 0, comm), MPI_ERR_BUFFER);
    MPI_Session_attach_buffer(session, space, sizeof space);
    CHECK(!MPI_Bsend(&value, 1, MPI_INT, 0, 0, comm) && !MPI_Recv(&room, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE) && room == 7);
    CHECK(!MPI_Session_flush_buffer(session) && !MPI_Session_iflush_buffer(session, &request));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Session_detach_buffer(session, &address, &room);
    CHECK(address == space && room == sizeof space);
    MPI_Comm_free(&comm), MPI_Comm_free(&parent);

    MPIX_Session_create_errhandler_x(on_error_x, NULL, &state, &handler);
    MPI_Session_set_errhandler(session, handler);
    MPI_Errhandler_free(&handler);
    MPI_Session_call_errhandler(session, MPI_ERR_TAG);
    CHECK(state == MPI_ERR_TAG && heard_of == session);
}
#endif

int main(void) {
    MPI_Session session;
    MPI_Errhandler handler, found;
    MPI_Info info;
    MPI_Group group;
    int flag;
    use_one(), use_one();

    MPI_Session_create_errhandler(on_error, &handler);
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "many");
    CHECK(MPI_Session_init(info, handler, &session) && heard == MPI_ERR_ARG && heard_of == MPI_SESSION_NULL);
    MPI_Info_set(info, "thread_level", "MPI_THREAD_FUNNELED");
    MPI_Session_init(info, handler, &session);
    MPI_Info_free(&info);
    MPI_Session_get_info(session, &info);
    CHECK(!strcmp(value_of(info, "thread_level"), "MPI_THREAD_FUNNELED"));
    MPI_Session_get_errhandler(session, &found);
    CHECK_EQ(found, handler);
    MPI_Errhandler_free(&found), MPI_Errhandler_free(&handler);
    CHECK(MPI_Group_from_session_pset(session, "mpi://NONE", &group) && heard_of == session);
    CHECK(!MPI_Initialized(&flag) && !flag);
    sets(session), without_first(session);
#ifdef UNDERWAY
    extras(session);
#endif

    start();
    use_one();
    MPI_Comm survivor = comm_of(session, "mpi://WORLD");
    CHECK(!MPI_Finalize() && !MPI_Finalized(&flag) && flag);
    CHECK_EQ(MPI_Barrier(survivor), MPI_SUCCESS);
    MPI_Comm_free(&survivor);
    MPI_Session_finalize(&session);
    use_one();
    return 0;
}
