// The functions of MPI-1 that the standard has deprecated or removed, and old programs still call.
// ranks: 1
// once: it sends only to itself
#include "chapter.h"

// The type has these bounds, and selects these two ints of an array. It is then freed.
static void check_type(MPI_Datatype type, MPI_Aint lb, MPI_Aint ub, int first, int second) {
    MPI_Aint bounds[3];
    int in[2];
    MPI_Type_lb(type, &bounds[0]);
    MPI_Type_ub(type, &bounds[1]);
    MPI_Type_extent(type, &bounds[2]);
    CHECK_ARRAY(bounds, lb, ub, ub - lb);
    MPI_Type_commit(&type);
    MPI_Sendrecv((int[]){0, 1, 2, 3}, 1, type, 0, 0, in, 2, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    CHECK_ARRAY(in, first, second);
    MPI_Type_free(&type);
}

static void datatypes(void) {
    MPI_Datatype type;
    MPI_Aint old, new;
    MPI_Address(&type, &old);
    MPI_Get_address(&type, &new);
    CHECK_EQ(old, new);
    MPI_Type_hvector(2, 1, 12, MPI_INT, &type);
    check_type(type, 0, 16, 0, 3);
    MPI_Type_hindexed(2, (int[]){1, 1}, (MPI_Aint[]){8, 4}, MPI_INT, &type);
    check_type(type, 4, 12, 2, 1);
#ifdef MPI_LB
    MPI_Type_struct(3, (int[]){1, 2, 1}, (MPI_Aint[]){-8, 4, 40}, (MPI_Datatype[]){MPI_LB, MPI_INT, MPI_UB}, &type);
    check_type(type, -8, 40, 1, 2);
#endif
    WITH_ERRORS_RETURNED {
        CHECK_ERROR(MPI_Type_hvector(-1, 1, 4, MPI_INT, &type), MPI_ERR_COUNT);
        CHECK_ERROR(MPI_Type_extent(MPI_DATATYPE_NULL, &old), MPI_ERR_TYPE);
    }
}

static int count_deletion(MPI_Comm comm, int key, void *value, void *deletions) {
    (void)comm, (void)key;
    CHECK(value == &rank);
    ++*(int *)deletions;
    return MPI_SUCCESS;
}

// The old functions and the new share their keys and values.
static void attributes(void) {
    MPI_Comm copy;
    int key, deletions = 0, found, *value;
    MPI_Keyval_create(MPI_DUP_FN, count_deletion, &key, &deletions);
    MPI_Attr_put(MPI_COMM_WORLD, key, &rank);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Attr_delete(MPI_COMM_WORLD, key);
    CHECK_EQ(deletions, 1);
    MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
    CHECK(!found);
    MPI_Attr_get(copy, key, &value, &found);
    CHECK(found && value == &rank);
    MPI_Keyval_free(&key);
    CHECK_EQ(key, MPI_KEYVAL_INVALID);
    MPI_Comm_free(&copy);
    CHECK_EQ(deletions, 2);
    MPI_Attr_get(MPI_COMM_WORLD, MPI_TAG_UB, &value, &found);
    CHECK(found && *value >= 32767);
    WITH_ERRORS_RETURNED CHECK_ERROR(MPI_Attr_put(MPI_COMM_WORLD, key, NULL), MPI_ERR_KEYVAL);
}

static int handled;

static void on_error(MPI_Comm *comm, int *code, ...) {
    CHECK_EQ(*comm, MPI_COMM_WORLD);
    handled = *code;
}

static void error_handlers(void) {
    MPI_Errhandler handler, current;
    MPI_Errhandler_create(on_error, &handler);
    MPI_Errhandler_set(MPI_COMM_WORLD, handler);
    MPI_Errhandler_get(MPI_COMM_WORLD, &current);
    CHECK_EQ(current, handler);
    MPI_Errhandler_free(&current);
    MPI_Errhandler_free(&handler);
    MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    CHECK_ERROR(handled, MPI_ERR_RANK);
}

int main(void) {
    start();
    datatypes();
    attributes();
    error_handlers();
    return finish();
}
