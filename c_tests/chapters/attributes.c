// Attributes and names. Communicators, datatypes and windows share the tests, since each ABI has one form for their handles.
// once: it needs no particular transport
#include "chapter.h"

typedef MPI_Comm Object;

typedef struct {
    int (*create_keyval)(MPI_Comm_copy_attr_function *, MPI_Comm_delete_attr_function *, int *, void *);
    int (*free_keyval)(int *);
    int (*set)(Object, int, void *);
    int (*get)(Object, int, void *, int *);
    int (*delete)(Object, int);
    int (*set_name)(Object, const char *);
    int (*get_name)(Object, char *, int *);
    Object (*make)(void);
    int (*dup)(Object, Object *);
    int (*free)(Object *);
} Kind;

static MPI_Comm make_comm(void) {
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    return comm;
}

static MPI_Win make_win(void) {
    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    return win;
}

#define FUNCTIONS(prefix) \
    (void *)prefix##_create_keyval, prefix##_free_keyval, (void *)prefix##_set_attr, (void *)prefix##_get_attr, \
        (void *)prefix##_delete_attr, (void *)prefix##_set_name, (void *)prefix##_get_name

static const Kind KINDS[] = {
    {FUNCTIONS(MPI_Comm), make_comm, MPI_Comm_dup, MPI_Comm_free},
    {FUNCTIONS(MPI_Type), (void *)spaced_int, (void *)MPI_Type_dup, (void *)MPI_Type_free},
    {FUNCTIONS(MPI_Win), (void *)make_win, NULL, (void *)MPI_Win_free},
};
static const Kind *kind;

enum { ABSENT = -1 };

static long value_of(Object object, int key) {
    void *value;
    int found;
    CHECK_EQ(kind->get(object, key, &value, &found), MPI_SUCCESS);
    return found ? (long)value : ABSENT;
}

// The extra state of a key: what its callbacks answer, and what the last one was given.
typedef struct {
    int declines, result;
    long calls, object, key, value;
} Witness;

// One callback has run since the last check, with these arguments.
#define CHECK_CALL(seen, expected_object, expected_key, expected_value) \
    do { \
        CHECK_ARRAY(((long[]){seen.calls, seen.object, seen.key, seen.value}), 1, (long)expected_object, \
                    expected_key, expected_value); \
        seen.calls = 0; \
    } while (0)

static int on_delete(Object object, int key, void *value, void *state) {
    Witness *seen = state;
    seen->calls++, seen->object = (long)object, seen->key = key, seen->value = (long)value;
    return seen->result;
}

// The copy is one more than the original. It calls MPI, as a callback may.
static int on_copy(Object object, int key, void *state, void *value, void *copy, int *keep) {
    CHECK_EQ(value_of(object, key), value);
    *(long *)copy = (long)value + 1;
    *keep = !((Witness *)state)->declines;
    return on_delete(object, key, value, state);
}

static void setting_and_deleting(void) {
    Witness seen = {0};
    int key;
    Object object = kind->make();
    kind->create_keyval(on_copy, on_delete, &key, &seen);
    CHECK_EQ(value_of(object, key), ABSENT);
    kind->set(object, key, NULL);
    CHECK_EQ(value_of(object, key), 0);
    CHECK_EQ(seen.calls, 0);
    kind->set(object, key, (void *)(1L << 40));
    CHECK_CALL(seen, object, key, 0);

    // A callback that fails keeps the value in place.
    seen.result = MPI_ERR_OTHER;
    WITH_ERRORS_RETURNED CHECK_FAILS(kind->delete(object, key));
    CHECK_CALL(seen, object, key, 1L << 40);
    CHECK_EQ(value_of(object, key), 1L << 40);
    seen.result = MPI_SUCCESS;
    kind->delete(object, key);
    CHECK_CALL(seen, object, key, 1L << 40);
    CHECK_EQ(value_of(object, key), ABSENT);

    // A freed key lives on in its attributes.
    int old_key = key;
    Object old_object = object;
    kind->set(object, key, (void *)7);
    kind->free_keyval(&key);
    CHECK_EQ(key, MPI_KEYVAL_INVALID);
    CHECK_EQ(seen.calls, 0);
    WITH_ERRORS_RETURNED {
        void *value;
        int found;
        CHECK_ERROR(kind->set(object, key, NULL), MPI_ERR_KEYVAL);
        CHECK_ERROR(kind->get(object, key, &value, &found), MPI_ERR_KEYVAL);
        CHECK_ERROR(kind->delete(object, key), MPI_ERR_KEYVAL);
        CHECK_ERROR(kind->free_keyval(&key), MPI_ERR_KEYVAL);
        const Kind *other = kind == KINDS ? kind + 1 : KINDS;
        other->create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
        CHECK_ERROR(kind->set(object, key, NULL), MPI_ERR_KEYVAL);
        other->free_keyval(&key);
    }
    kind->free(&object);
    CHECK_CALL(seen, old_object, old_key, 7);
}

static void copying(void) {
    Witness seen = {0}, declined = {.declines = 1};
    int keys[4];
    Object object = kind->make(), copy;
    kind->create_keyval(on_copy, on_delete, &keys[0], &seen);
    kind->create_keyval(on_copy, on_delete, &keys[1], &declined);
    kind->create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keys[2], NULL);
    kind->create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &keys[3], NULL);
    for (int i = 0; i < 4; i++) kind->set(object, keys[i], (void *)10);
    kind->dup(object, &copy);
    CHECK_CALL(seen, object, keys[0], 10);
    CHECK_CALL(declined, object, keys[1], 10);
    for (int i = 0; i < 4; i++) CHECK_EQ(value_of(copy, keys[i]), ((long[]){11, ABSENT, 10, ABSENT})[i]);
    Object old_copy = copy;
    kind->free(&copy);
    CHECK_CALL(seen, old_copy, keys[0], 11);
    CHECK_EQ(declined.calls, 0);

    seen.result = MPI_ERR_OTHER;
    WITH_ERRORS_RETURNED CHECK_FAILS(kind->dup(object, &copy));
    seen.result = MPI_SUCCESS;
    kind->free(&object);
    for (int i = 0; i < 4; i++) kind->free_keyval(&keys[i]);
}

static void check_name(Object object, const char *expected) {
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    kind->get_name(object, name, &length);
    CHECK_TEXT(name, expected);
    CHECK_EQ(length, strlen(expected));
}

static void naming(void) {
    char name[2 * MPI_MAX_OBJECT_NAME] = " a name";
    Object object = kind->make(), copy;
    check_name(object, "");
    kind->set_name(object, name);
    memset(name, 'x', sizeof name - 1);
    check_name(object, " a name");
    if (kind->dup) {
        kind->dup(object, &copy);
        check_name(copy, "");
        kind->free(&copy);
    }
    kind->set_name(object, name);
    name[MPI_MAX_OBJECT_NAME - 1] = 0;
    check_name(object, name);
    WITH_ERRORS_RETURNED CHECK_ERROR(kind->set_name(object, NULL), MPI_ERR_ARG);
    kind->free(&object);
}

// A nonblocking duplicate has the attributes of the moment of its call. A split has none.
static void other_constructors(void) {
    MPI_Comm comm = make_comm(), copy;
    MPI_Request request;
    int key;
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(comm, key, (void *)1);
    MPI_Comm_idup(comm, &copy, &request);
    MPI_Comm_set_attr(comm, key, (void *)2);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(value_of(copy, key), 1);
    MPI_Comm_free(&copy);
    MPI_Comm_split(comm, 0, 0, &copy);
    CHECK_EQ(value_of(copy, key), ABSENT);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&comm);
    MPI_Comm_free_keyval(&key);
}

static void predefined(void) {
    check_name(MPI_COMM_WORLD, "MPI_COMM_WORLD");
    check_name(MPI_COMM_SELF, "MPI_COMM_SELF");
    int highest_tag = *(int *)value_of(MPI_COMM_WORLD, MPI_TAG_UB);
    MPI_Status status;
    CHECK(highest_tag >= 32767);
    MPI_Sendrecv_replace(NULL, 0, MPI_INT, right(), highest_tag, left(), MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    CHECK_EQ(status.MPI_TAG, highest_tag);
    CHECK_EQ(*(int *)value_of(MPI_COMM_WORLD, MPI_IO), MPI_ANY_SOURCE);
    CHECK_EQ(*(int *)value_of(MPI_COMM_WORLD, MPI_APPNUM), 0);
    CHECK(*(unsigned *)value_of(MPI_COMM_WORLD, MPI_WTIME_IS_GLOBAL) <= 1);
    WITH_ERRORS_RETURNED {
        CHECK_ERROR(MPI_Comm_set_attr(MPI_COMM_WORLD, MPI_TAG_UB, NULL), MPI_ERR_KEYVAL);
        CHECK_ERROR(MPI_Comm_delete_attr(MPI_COMM_WORLD, MPI_TAG_UB), MPI_ERR_KEYVAL);
    }
}

// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, the newest first, while MPI still works.
static long finalized_in_order;

static int on_finalize(MPI_Comm comm, int key, void *value, void *state) {
    int finalized;
    (void)key, (void)state;
    CHECK_EQ(comm, MPI_COMM_SELF);
    MPI_Finalized(&finalized);
    CHECK(!finalized);
    finalized_in_order = 10 * finalized_in_order + (long)value;
    return MPI_Barrier(MPI_COMM_WORLD);
}

int main(void) {
    start();
    for (kind = KINDS; kind < KINDS + LENGTH(KINDS); kind++) {
        setting_and_deleting();
        if (kind->dup) copying();
        naming();
    }
    kind = KINDS;
    other_constructors();
    predefined();

    int keys[3];
    for (int i = 0; i < 3; i++) MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &keys[i], NULL);
    for (long i = 0; i < 3; i++) MPI_Comm_set_attr(MPI_COMM_SELF, keys[i], (void *)(i + 1));
    for (int i = 0; i < 3; i++) MPI_Comm_free_keyval(&keys[i]);
    finish();
    CHECK_EQ(finalized_in_order, 321);
    return 0;
}
