// MPI_T: control and performance variables, categories and events.
// ours: the variables are our own.
#include "chapter.h"

// These functions return their errors, and call no handler.
#define OK(call) CHECK_EQ(call, MPI_SUCCESS)

static MPI_T_cvar_handle control(const char *name, MPI_Datatype expected) {
    MPI_T_cvar_handle handle;
    MPI_Datatype type;
    char found[64];
    int index, count, length = 0;
    OK(MPI_T_cvar_get_index(name, &index));
    OK(MPI_T_cvar_get_info(index, NULL, &length, NULL, &type, NULL, NULL, NULL, NULL, NULL));
    OK(MPI_T_cvar_get_info(index, found, &length, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
    CHECK(type == expected && !strcmp(found, name) && length == (int)strlen(name) + 1);
    OK(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count));
    CHECK((count == 1) == (type == MPI_INT));
    return handle;
}

static void choices(void) {
    MPI_T_enum names;
    char name[64];
    int index, count, value;
    MPI_T_cvar_handle handle = control("MPIR_CVAR_ALLTOALLV_INTRA_ALGORITHM", MPI_INT);
    OK(MPI_T_cvar_get_index("MPIR_CVAR_ALLTOALLV_INTRA_ALGORITHM", &index));
    OK(MPI_T_cvar_get_info(index, NULL, NULL, NULL, NULL, &names, NULL, NULL, NULL, NULL));
    OK(MPI_T_enum_get_info(names, &count, NULL, NULL));
    OK(MPI_T_cvar_read(handle, &index));
    OK(MPI_T_enum_get_item(names, index, &value, name, &(int){sizeof name}));
    CHECK(count == 4 && value == index && !strcmp(name, "auto"));
    CHECK_EQ(MPI_T_cvar_write(handle, &count), MPI_T_ERR_INVALID);
    OK(MPI_T_cvar_handle_free(&handle));
    CHECK(handle == MPI_T_CVAR_HANDLE_NULL && MPI_T_cvar_read(handle, &value) == MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQ(MPI_T_cvar_get_index("MPIR_CVAR_NONE", &index), MPI_T_ERR_INVALID_NAME);
}

// Every variable is in one category.
static void categories(void) {
    int count, controls, measures, indices[100], stamp[2];
    OK(MPI_T_category_changed(&stamp[0]));
    OK(MPI_T_category_get_num(&count) | MPI_T_cvar_get_num(&controls) | MPI_T_pvar_get_num(&measures));
    for (int at = 0, index, has[3]; at < count; at++) {
        char name[64];
        OK(MPI_T_category_get_info(at, name, &(int){sizeof name}, NULL, NULL, &has[0], &has[1], &has[2]));
        CHECK(!MPI_T_category_get_index(name, &index) && index == at && !has[2]);
        OK(MPI_T_category_get_cvars(at, 100, indices) | MPI_T_category_get_categories(at, 100, indices));
        if (has[0]) CHECK_EQ(indices[has[0] - 1], controls - 1);
        OK(MPI_T_category_get_pvars(at, 100, indices));
        for (int it = 0; it < has[1]; it++) OK(MPI_T_pvar_get_info(indices[it], NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
        controls -= has[0], measures -= has[1];
    }
    CHECK(controls == 0 && measures == 0 && !MPI_T_category_changed(&stamp[1]) && stamp[0] == stamp[1]);
    CHECK_EQ(MPI_T_category_get_cvars(count, 100, indices), MPI_T_ERR_INVALID_INDEX);
}

static MPI_T_pvar_session session;

static MPI_T_pvar_handle gauge(const char *name, int class) {
    MPI_T_pvar_handle handle;
    int index;
    OK(MPI_T_pvar_get_index(name, class, &index));
    OK(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &(int){0}));
    return handle;
}

static unsigned long long value_of(MPI_T_pvar_handle handle) {
    unsigned long long value = 0;
    OK(MPI_T_pvar_read(session, handle, &value));
    return value;
}

static void swap(int tag) {
    static char bytes[1000];
    MPI_Sendrecv_replace(bytes, sizeof bytes, MPI_BYTE, rank, tag, rank, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void measures(void) {
    unsigned long long value = 5;
    MPI_Request request;
    OK(MPI_T_pvar_session_create(&session));
    MPI_T_pvar_handle posted = gauge("posted_recvq_length", MPI_T_PVAR_CLASS_LEVEL), sent = gauge("shm_bytes_sent", MPI_T_PVAR_CLASS_AGGREGATE);
    MPI_Irecv(NULL, 0, MPI_INT, rank, 9, MPI_COMM_WORLD, &request);
    CHECK(value_of(posted) == 1 && MPI_T_pvar_stop(session, posted) == MPI_T_ERR_PVAR_NO_STARTSTOP);
    MPI_Cancel(&request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(value_of(posted) == 0 && MPI_T_pvar_reset(session, posted) == MPI_T_ERR_PVAR_NO_WRITE);
    swap(0);
    OK(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
    swap(0), swap(0);
    OK(MPI_T_pvar_stop(session, sent));
    swap(0);
    CHECK_EQ(value_of(sent), 2000);
    OK(MPI_T_pvar_write(session, sent, &value) | MPI_T_pvar_start(session, sent));
    swap(0);
    CHECK(!MPI_T_pvar_readreset(session, sent, &value) && value == 1005 && value_of(sent) == 0);
    OK(MPI_T_pvar_handle_free(session, &sent));
    OK(MPI_T_pvar_session_free(&session));
    CHECK_EQ(MPI_T_pvar_read(session, posted, &value), MPI_T_ERR_INVALID_SESSION);
}

#ifdef UNDERWAY // Open MPI's header has no events.
static int seen[2], freed;
static MPI_Count lost, last_time;

static void on_event(MPI_T_event_instance event, MPI_T_event_registration registration, MPI_T_cb_safety safety, void *count) {
    struct { int source, tag; MPI_Count bytes; } record;
    int tag, source;
    OK(MPI_T_event_copy(event, &record) | MPI_T_event_read(event, 1, &tag));
    OK(MPI_T_event_get_source(event, &source) | MPI_T_event_get_timestamp(event, &last_time));
    CHECK(registration && safety == MPI_T_CB_REQUIRE_NONE && source == 0 && record.source == rank && record.tag == tag);
    CHECK_EQ(record.bytes, tag == 3 ? 1000 : 0);
    ++*(int *)count;
}

static void on_loss(MPI_Count count, MPI_T_event_registration registration, int source, MPI_T_cb_safety safety, void *state) {
    CHECK(registration && source == 0 && safety == MPI_T_CB_REQUIRE_NONE && state);
    lost += count;
}

static void on_free(MPI_T_event_registration registration, MPI_T_cb_safety safety, void *count) {
    *(int *)count += registration && safety == MPI_T_CB_REQUIRE_NONE;
}

static void events(void) {
    enum { MANY = 40000 };
    static MPI_Request requests[MANY];
    MPI_T_event_registration handles[2];
    MPI_Datatype types[3];
    MPI_Aint places[3];
    MPI_Count ticks, before, after;
    MPI_Info info;
    int count, index, elements = 3, listed[2];
    CHECK(!MPI_T_source_get_num(&count) && count == 1 && !MPI_T_event_get_num(&count) && count == 2);
    CHECK(!MPI_T_source_get_info(0, NULL, NULL, NULL, NULL, NULL, &ticks, NULL, NULL) && ticks == 1000000000);
    CHECK(!MPI_T_category_get_index("matching", &index) && !MPI_T_category_get_num_events(index, &count) && count == 2);
    OK(MPI_T_category_get_events(index, 2, listed));
    for (int at = 0; at < 2; at++) {
        CHECK(!MPI_T_event_get_index(at ? "receive_completed" : "receive_matched", &index) && index == listed[at]);
        OK(MPI_T_event_get_info(index, NULL, NULL, NULL, types, places, &elements, NULL, NULL, NULL, NULL, NULL));
        CHECK(elements == 3 && types[2] == MPI_COUNT && places[2] == 8);
        OK(MPI_T_event_handle_alloc(index, NULL, MPI_INFO_NULL, &handles[at]));
        OK(MPI_T_event_register_callback(handles[at], MPI_T_CB_REQUIRE_THREAD_SAFE, MPI_INFO_NULL, &seen[at], on_event));
        OK(MPI_T_event_set_dropped_handler(handles[at], on_loss));
        OK(MPI_T_event_handle_get_info(handles[at], &info) || MPI_T_event_handle_set_info(handles[at], info) || MPI_Info_free(&info));
        OK(MPI_T_event_callback_get_info(handles[at], MPI_T_CB_REQUIRE_NONE, &info));
        OK(MPI_T_event_callback_set_info(handles[at], MPI_T_CB_REQUIRE_NONE, info) || MPI_Info_free(&info));
    }
    MPI_T_source_get_timestamp(0, &before);
    swap(3), MPI_Barrier(MPI_COMM_WORLD);
    MPI_T_source_get_timestamp(0, &after);
    CHECK(seen[0] == 1 && seen[1] == 1 && before <= last_time && last_time <= after);

    // One call makes more events than can wait for its end.
    for (int at = 0; at < MANY; at++) MPI_Recv_init(NULL, 0, MPI_INT, rank, 4, MPI_COMM_WORLD, &requests[at]);
    for (int at = 0; at < MANY; at++) MPI_Send(NULL, 0, MPI_INT, rank, 4, MPI_COMM_WORLD);
    MPI_Send(NULL, 0, MPI_INT, rank, 5, MPI_COMM_WORLD), MPI_Probe(rank, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Startall(MANY, requests), MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
    CHECK(lost > 0 && seen[0] + seen[1] + lost == 2 + 2 * MANY);
    for (int at = 0; at < 2; at++) OK(MPI_T_event_handle_free(handles[at], &freed, on_free));
    MPI_Recv(NULL, 0, MPI_INT, rank, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(freed == 2 && seen[0] + seen[1] + lost == 2 + 2 * MANY);
}
#endif

int main(void) {
    char text[400];
    int value;
    MPI_Request request;
    CHECK_EQ(MPI_T_cvar_get_num(&value), MPI_T_ERR_NOT_INITIALIZED);
    CHECK(!MPI_T_init_thread(MPI_THREAD_MULTIPLE, &value) && value == MPI_THREAD_MULTIPLE);
    choices(), categories();
    MPI_T_cvar_handle threshold = control("UCX_RNDV_THRESH", MPI_CHAR), count = control("MPIR_CVAR_ALLTOALL_THROTTLE", MPI_INT);
    CHECK(MPI_T_cvar_write(threshold, "soon") == MPI_T_ERR_INVALID && !MPI_T_cvar_write(threshold, "2k"));
    OK(MPI_T_cvar_write(count, &(int){7}));
    start();
    CHECK(!MPI_T_cvar_read(threshold, text) && !strcmp(text, "2k") && !MPI_T_cvar_read(count, &value) && value == 7);
    CHECK_ERROR(MPI_T_cvar_write(count, &value), MPI_T_ERR_CVAR_SET_NEVER);
    // The new threshold makes this send wait for its receive.
    static char bytes[2][4000];
    MPI_Isend(bytes[0], 4000, MPI_BYTE, rank, 0, MPI_COMM_WORLD, &request);
    CHECK(!MPI_Test(&request, &value, MPI_STATUS_IGNORE) && !value);
    MPI_Recv(bytes[1], 4000, MPI_BYTE, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_Wait(&request, MPI_STATUS_IGNORE);
    measures();
#ifdef UNDERWAY
    events();
#endif
    MPI_Finalize();
    CHECK(!MPI_T_cvar_read(count, &value) && value == 7 && !MPI_T_finalize());
    CHECK_EQ(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
    return 0;
}
