// Very many attributes, info keys, error codes and tools' handles stay right. A search through all would take minutes.
// ours: other MPIs search through all, or have a limit.
// once: it sends nothing.
// ranks: 1
#include "chapters/chapter.h"

#ifdef OPEN_MPI
int main(void) { skip("Open MPI's header has no events"); }
#else

enum { MANY = 200000 };

// Each index once, in a scattered order.
static int scattered(int at) { return (int)(at * 7919L % MANY); }

static long newest = MANY, deleted;

static int on_delete(MPI_Comm comm, int key, void *value, void *ordered) {
    (void)key, (void)ordered;
    if (comm != MPI_COMM_SELF) CHECK_EQ((long)value, --newest);
    return deleted++, MPI_SUCCESS;
}

static void attributes(void) {
    static int keys[MANY];
    MPI_Comm copy;
    for (long at = 0; at < MANY; at++) {
        MPI_Comm_create_keyval(MPI_COMM_DUP_FN, on_delete, &keys[at], NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, keys[at], (void *)at);
    }
    MPI_Comm_dup(MPI_COMM_SELF, &copy);
    for (int at = 0, found; at < MANY; at++) {
        void *value;
        MPI_Comm_get_attr(copy, keys[at], &value, &found);
        CHECK(found && (long)value == at);
        MPI_Comm_delete_attr(MPI_COMM_SELF, keys[scattered(at)]);
    }
    MPI_Comm_free(&copy);
    CHECK_EQ(deleted, 2 * MANY);
}

static void info_keys(void) {
    char key[MPI_MAX_INFO_KEY + 1];
    int count;
    MPI_Info info;
    MPI_Info_create(&info);
    for (int at = 0; at < MANY; at++) sprintf(key, "%d", at), MPI_Info_set(info, key, "value");
    for (int at = 0; at < MANY; at++)
        if (scattered(at) % 3 == 0) sprintf(key, "%d", scattered(at)), MPI_Info_delete(info, key);
    MPI_Info_get_nkeys(info, &count);
    CHECK_EQ(count, 2 * MANY / 3);
    for (int at = 0; at < count; at++) {
        MPI_Info_get_nthkey(info, at, key);
        CHECK_EQ(atoi(key), at + at / 2 + 1);
    }
    MPI_Info_free(&info);
}

static void error_codes(void) {
    static int codes[MANY];
    int class, *last, found;
    MPI_Add_error_class(&class);
    for (int at = 0; at < MANY; at++) {
        MPI_Add_error_code(class, &codes[at]);
        MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &found);
        CHECK_EQ(*last, class);
    }
    WITH_ERRORS_RETURNED CHECK_ERROR(MPI_Remove_error_class(class), MPI_ERR_ARG);
    for (int at = 0; at < MANY; at++) MPI_Remove_error_code(codes[scattered(at)]);
    MPI_Remove_error_class(class);
}

static void tools(void) {
    static MPI_T_pvar_handle handles[MANY];
    static MPI_T_event_registration registrations[MANY];
    MPI_T_pvar_session session;
    int index, count;
    CHECK(!MPI_T_init_thread(MPI_THREAD_SINGLE, &count) && !MPI_T_pvar_session_create(&session));
    CHECK(!MPI_T_pvar_get_index("late_bytes", MPI_T_PVAR_CLASS_AGGREGATE, &index));
    for (long long at = 0; at < MANY; at++) {
        CHECK(!MPI_T_pvar_handle_alloc(session, index, NULL, &handles[at], &count));
        CHECK(!MPI_T_pvar_write(session, handles[at], &at));
    }
    CHECK(!MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
    for (long long at = 0, value; at < MANY; at++) {
        CHECK(!MPI_T_pvar_read(session, handles[at], &value) && value == at);
        CHECK(!MPI_T_pvar_handle_free(session, &handles[at]));
    }
    CHECK(!MPI_T_event_get_index("receive_matched", &index));
    for (int at = 0; at < MANY; at++) CHECK(!MPI_T_event_handle_alloc(index, NULL, MPI_INFO_NULL, &registrations[at]));
    for (int at = 0; at < MANY; at++) CHECK(!MPI_T_event_handle_free(registrations[scattered(at)], NULL, NULL));
    CHECK(!MPI_T_finalize());
}

int main(void) {
    start();
    attributes();
    info_keys();
    error_codes();
    tools();
    return finish();
}
#endif
