/* What the Fortran entry points share: indices, strings, and the names of each function. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

static void count_from_one(int *indices, int count, int error) {
    for (int at = 0; at < count && (error == MPI_SUCCESS || error == MPI_ERR_IN_STATUS); at++)
        indices[at] += indices[at] >= 0;
}

/* NAME_c is an array's handles as C has them. If there is no memory for them it is null, which MPI reports. */
#define ARRAY_IN(Handle, Sort, name, length) \
    long name##_n = (length); \
    Handle name##_few[32], *name##_c = name##_n <= 32 ? name##_few : malloc(name##_n * sizeof(Handle)); \
    name##_few[0] = 0; \
    for (long at = 0; name##_c && at < name##_n; at++) name##_c[at] = PMPI_##Sort##_f2c(name[at]);
#define ARRAY_OUT(Sort, name, is_written) \
    for (long at = 0; is_written && name##_c && at < name##_n; at++) name[at] = PMPI_##Sort##_c2f(name##_c[at]); \
    if (name##_c != name##_few) free(name##_c);

/* A C copy without the blanks around it, for the caller to free. MPI reports a null pointer. */
static char *trimmed(const char *text, size_t len) {
    while (len > 0 && text[len - 1] == ' ') len--;
    while (len > 0 && *text == ' ') text++, len--;
    return strndup(text, len);
}

/* A spawn's arrays count only at its root. Elsewhere they are taken to have no entries. */
#define AT_ROOT(count) (is_root(*comm, *root) && (count) > 0 ? (count) : 0)

static int is_root(int comm, int root) {
    int rank;
    return PMPI_Comm_rank(PMPI_Comm_f2c(comm), &rank) == MPI_SUCCESS && rank == root;
}

/* C copies of `count` strings that lie `stride` apart, and then a null pointer. */
static void **strings_of(const char *first, size_t len, size_t stride, int count) {
    void **list = calloc(count + 1, sizeof *list);
    for (int at = 0; list && at < count; at++) list[at] = trimmed(first + at * stride, len);
    return list;
}

static void **commands_of(const char *first, size_t len, int count) { return strings_of(first, len, len, count); }

static int is_blank(const char *text, size_t len) { return len == 0 || (*text == ' ' && !memcmp(text, text + 1, len - 1)); }

/* One row of an array that has `rows`. It ends with a blank string. */
static void **arguments_of(const char *first, size_t len, int rows) {
    int count = 0;
    while (rows && !is_no_arguments(first) && !is_blank(first + count * len * rows, len)) count++;
    return strings_of(first, len, len * rows, count);
}

static void **table_of(const char *first, size_t len, int rows) {
    void **table = is_no_arguments(first) ? NULL : calloc(rows + 1, sizeof *table);
    for (int row = 0; table && row < rows; row++) table[row] = arguments_of(first + row * len, len, rows);
    return table;
}

static void release(void **list, int depth) {
    for (void **entry = list; depth && entry && *entry; entry++) release(*entry, depth - 1);
    free(list);
}

/* A result that still starts with UNSET was not stored, and leaves the Fortran string alone. */
enum { LONGEST_TEXT = 8192, UNSET = 1 };

static void pad(char *into, size_t room, const char *text) {
    size_t len = strnlen(text, room);
    if (*text == UNSET) return;
    memcpy(into, text, len);
    memset(into + len, ' ', room - len);
}

/* Defines NAME_ and pNAME_. In the body, TWIN(MPI_Name) is the C function with the same prefix. */
#define TWIN(name) (profiled ? name : P##name)
#define TWINS(type, name, parameters, ...) \
    type name##_ parameters { const int profiled __attribute__((unused)) = 1; __VA_ARGS__ } \
    type p##name##_ parameters { const int profiled __attribute__((unused)) = 0; __VA_ARGS__ }
/* In mpi_f08, `ierror` is optional. */
#define SUBROUTINE(name, parameters, ...) TWINS(void, name, parameters, int unwanted; if (!ierror) ierror = &unwanted; __VA_ARGS__)
/* These take a name without its `mpi_`. */
#define C(name) TWIN(MPI_##name)
#define FUNCTION(type, name, ...) TWINS(type, mpi_##name, __VA_ARGS__)
#define ENTRY(name, ...) SUBROUTINE(mpi_##name, __VA_ARGS__)
#define SYMBOL_ALIAS(name, twin) extern __typeof__(name) twin __attribute__((alias(#name)));
#define TWIN_ALIASES(name, other) SYMBOL_ALIAS(name##_, other##_) SYMBOL_ALIAS(p##name##_, p##other##_)
#define ALIAS(name, other) TWIN_ALIASES(mpi_##name, mpi_##other)
/* Open MPI 4.1 has a persistent collective under these names. */
#define EXTENSION(name) TWIN_ALIASES(mpi_##name, mpix_##name) TWIN_ALIASES(mpi_##name, mpix_##name##_f08)

/* These have a callback be given a handle's number, and all else by reference. */
int MPII_Op_set_fortran(MPI_Op), MPII_Errhandler_set_fortran(MPI_Errhandler), MPII_Grequest_set_lang_f77(MPI_Request);
