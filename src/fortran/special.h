/* The Fortran entry points that differ from their C functions by more than their parameters' kinds. */

FUNCTION(double, wtime, (void), return C(Wtime)();)
FUNCTION(double, wtick, (void), return C(Wtick)();)
FUNCTION(MPI_Aint, aint_add, (MPI_Aint *base, MPI_Aint *disp), return C(Aint_add)(*base, *disp);)
FUNCTION(MPI_Aint, aint_diff, (MPI_Aint *first, MPI_Aint *second), return C(Aint_diff)(*first, *second);)
FUNCTION(void, pcontrol, (int *level), C(Pcontrol)(*level);)
/* The compiler cannot see into it, which is all that it is for. */
FUNCTION(void, f_sync_reg, (void *buf), (void)buf;)

/* The address is of no use to Fortran, whose argument may be too small for it. */
ENTRY(buffer_detach, (void *address, int *size, int *ierror), *ierror = C(Buffer_detach)(&address, size);)
ENTRY(comm_detach_buffer, (int *comm, void *address, int *size, int *ierror),
      *ierror = C(Comm_detach_buffer)(PMPI_Comm_f2c(*comm), &address, size);)

ENTRY(session_detach_buffer, (int *session, void *address, int *size, int *ierror),
      *ierror = C(Session_detach_buffer)(PMPI_Session_f2c(*session), &address, size);)

/* Fortran's length counts no terminator. */
ENTRY(session_get_nth_pset, (int *session, int *info, int *n, int *pset_len, char *name, int *ierror, size_t len),
      char name_c[MPI_MAX_PSET_NAME_LEN] = {UNSET, 0};
      int room = *pset_len >= MPI_MAX_PSET_NAME_LEN ? MPI_MAX_PSET_NAME_LEN : *pset_len + (*pset_len > 0);
      *ierror = C(Session_get_nth_pset)(PMPI_Session_f2c(*session), PMPI_Info_f2c(*info), *n, &room, name_c);
      if (*ierror == MPI_SUCCESS) *pset_len = room - 1;
      pad(name, len, name_c);)
ENTRY(info_get_string, (int *info, char *key, int *buflen, char *value, int *flag, int *ierror, size_t key_len, size_t len),
      char *key_c = trimmed(key, key_len), value_c[MPI_MAX_INFO_VAL + 1] = {UNSET, 0};
      int room = *buflen > MPI_MAX_INFO_VAL ? MPI_MAX_INFO_VAL + 1 : *buflen + (*buflen > 0);
      *ierror = C(Info_get_string)(PMPI_Info_f2c(*info), key_c, &room, value_c, flag);
      if (*ierror == MPI_SUCCESS && *flag) *buflen = room - 1;
      pad(value, len, value_c);
      free(key_c);)

/* Attributes are integers, and their callbacks take everything by reference. */
enum { ADDRESS_SIZED = 1, INTEGER = 3 };
typedef void Copy(int *, int *, void *, MPI_Aint *, MPI_Aint *, int *, int *);
typedef void Delete(int *, int *, MPI_Aint *, void *, int *);
typedef int CopyProxy(Copy *, int, int, MPI_Aint, int, MPI_Aint, MPI_Aint *, int *);
int MPII_Keyval_set_proxy(int, CopyProxy *, int (*)(Delete *, int, int, int, MPI_Aint, MPI_Aint));

static int call_copy(Copy *copy, int object, int key, MPI_Aint state, int language, MPI_Aint value, MPI_Aint *new, int *flag) {
    int error = MPI_SUCCESS;
    copy(&object, &key, &state, &value, new, flag, &error);
    if (language == INTEGER) *new = (int)*new;
    return error;
}

static int call_delete(Delete *delete, int object, int key, int language, MPI_Aint value, MPI_Aint state) {
    int error = MPI_SUCCESS;
    (void)language;
    delete(&object, &key, &value, &state, &error);
    return error;
}

#define CALLBACKS(null_copy, null_delete, dup, Value) \
    void mpi_##null_copy##_(int *object, int *key, void *state, Value *value, Value *new, int *flag, int *ierror) { \
        (void)object, (void)key, (void)state, (void)value, (void)new; \
        *flag = 0, *ierror = MPI_SUCCESS; \
    } \
    void mpi_##null_delete##_(int *object, int *key, Value *value, void *state, int *ierror) { \
        (void)object, (void)key, (void)value, (void)state; \
        *ierror = MPI_SUCCESS; \
    } \
    void mpi_##dup##_(int *object, int *key, void *state, Value *value, Value *new, int *flag, int *ierror) { \
        (void)object, (void)key, (void)state; \
        *new = *value, *flag = 1, *ierror = MPI_SUCCESS; \
    }

#define ATTRIBUTES(create, set, get, Object, Handle, Value, language) \
    int MPII_##Object##_set_attr(Handle, int, MPI_Aint, int), MPII_##Object##_get_attr(Handle, int, MPI_Aint *, int *, int); \
    ENTRY(create, (MPI_##Object##_copy_attr_function *copy, MPI_##Object##_delete_attr_function *delete, int *key, Value *state, \
                   int *ierror), \
          *ierror = C(Object##_create_keyval)(copy, delete, key, (void *)(MPI_Aint)*state); \
          if (*ierror == MPI_SUCCESS) MPII_Keyval_set_proxy(*key, call_copy, call_delete);) \
    ENTRY(set, (int *object, int *key, Value *value, int *ierror), \
          *ierror = MPII_##Object##_set_attr(PMPI_##Object##_f2c(*object), *key, *value, language);) \
    ENTRY(get, (int *object, int *key, Value *value, int *flag, int *ierror), \
          MPI_Aint found; \
          *ierror = MPII_##Object##_get_attr(PMPI_##Object##_f2c(*object), *key, &found, flag, language); \
          if (*ierror == MPI_SUCCESS && *flag) *value = (Value)found;)

CALLBACKS(comm_null_copy_fn, comm_null_delete_fn, comm_dup_fn, MPI_Aint)
CALLBACKS(type_null_copy_fn, type_null_delete_fn, type_dup_fn, MPI_Aint)
CALLBACKS(win_null_copy_fn, win_null_delete_fn, win_dup_fn, MPI_Aint)
CALLBACKS(null_copy_fn, null_delete_fn, dup_fn, int)
ATTRIBUTES(comm_create_keyval, comm_set_attr, comm_get_attr, Comm, MPI_Comm, MPI_Aint, ADDRESS_SIZED)
ATTRIBUTES(type_create_keyval, type_set_attr, type_get_attr, Type, MPI_Datatype, MPI_Aint, ADDRESS_SIZED)
ATTRIBUTES(win_create_keyval, win_set_attr, win_get_attr, Win, MPI_Win, MPI_Aint, ADDRESS_SIZED)
ATTRIBUTES(keyval_create, attr_put, attr_get, Comm, MPI_Comm, int, INTEGER)

ENTRY(grequest_start, (MPI_Grequest_query_function *query, MPI_Grequest_free_function *release,
                       MPI_Grequest_cancel_function *cancel, MPI_Aint *state, int *request, int *ierror),
      MPI_Request made = MPI_REQUEST_NULL;
      *ierror = C(Grequest_start)(query, release, cancel, state, &made);
      if (*ierror == MPI_SUCCESS) MPII_Grequest_set_lang_f77(made);
      *request = PMPI_Request_c2f(made);)

/* The library calls a representation's functions as C's, so its state carries Fortran's. A default integer is
 * the start of a count, as long as that is short. */
typedef void Convert(void *, int *, MPI_Count *, void *, MPI_Offset *, MPI_Aint *, int *);
typedef void Extent(int *, MPI_Aint *, MPI_Aint *, int *);
struct datarep { Convert *read, *write; Extent *extent; MPI_Aint state; };

void mpi_conversion_fn_null_(void *user, int *type, MPI_Count *count, void *file, MPI_Offset *at, MPI_Aint *state, int *ierror) {
    (void)user, (void)type, (void)count, (void)file, (void)at, (void)state;
    *ierror = MPI_ERR_CONVERSION;
}

SYMBOL_ALIAS(mpi_conversion_fn_null_, mpi_conversion_fn_null_c_)

static int is_null(Convert *convert) { return convert == mpi_conversion_fn_null_ || convert == mpi_conversion_fn_null_c_; }

#define CONVERTER(way) \
    static int call_##way(void *user, MPI_Datatype type, MPI_Count count, void *file, MPI_Offset at, void *state) { \
        struct datarep *it = state; \
        int error = MPI_SUCCESS, number = PMPI_Type_c2f(type); \
        it->way(user, &number, &count, file, &at, &it->state, &error); \
        return error; \
    }

CONVERTER(read)
CONVERTER(write)

static int call_extent(MPI_Datatype type, MPI_Aint *extent, void *state) {
    struct datarep *it = state;
    int error = MPI_SUCCESS, number = PMPI_Type_c2f(type);
    it->extent(&number, extent, &it->state, &error);
    return error;
}

ENTRY(register_datarep, (char *name, Convert *read, Convert *write, Extent *extent, MPI_Aint *state, int *ierror, size_t len),
      char *name_c = trimmed(name, len);
      struct datarep *it = malloc(sizeof *it);
      if (it) *it = (struct datarep){read, write, extent, *state};
      *ierror = !it ? MPI_ERR_NO_MEM : C(Register_datarep_c)(name_c, is_null(read) ? NULL : call_read,
                                                             is_null(write) ? NULL : call_write, call_extent, it);
      free(name_c);)
ALIAS(register_datarep, register_datarep_c_f08)

/* MPI-1's addresses are default integers. Their differences are right even where they wrap. */
#define SHORT_RESULT(name, Name, Argument, passed) \
    ENTRY(name, (Argument *given, int *result, int *ierror), \
          MPI_Aint whole = 0; \
          *ierror = C(Name)(passed, &whole); \
          *result = (int)whole;)

SHORT_RESULT(address, Address, void, buffer_of(given))
SHORT_RESULT(type_extent, Type_extent, int, PMPI_Type_f2c(*given))
SHORT_RESULT(type_lb, Type_lb, int, PMPI_Type_f2c(*given))
SHORT_RESULT(type_ub, Type_ub, int, PMPI_Type_f2c(*given))

static MPI_Aint *widened(const int *places, int count) {
    MPI_Aint *wide = calloc(count > 0 ? count : 1, sizeof *wide);
    for (int at = 0; wide && at < count; at++) wide[at] = places[at];
    return wide;
}

#define CONSTRUCTOR(name, parameters, before, call, after) \
    ENTRY(name, parameters, MPI_Datatype made = MPI_DATATYPE_NULL; before; *ierror = call; after; *new = PMPI_Type_c2f(made);)

CONSTRUCTOR(type_hvector, (int *count, int *block, int *stride, int *old, int *new, int *ierror), ,
            C(Type_hvector)(*count, *block, *stride, PMPI_Type_f2c(*old), &made), )
CONSTRUCTOR(type_hindexed, (int *count, int *blocks, int *places, int *old, int *new, int *ierror),
            MPI_Aint *wide = widened(places, *count), C(Type_hindexed)(*count, blocks, wide, PMPI_Type_f2c(*old), &made), free(wide))
CONSTRUCTOR(type_struct, (int *count, int *blocks, int *places, int *types, int *new, int *ierror),
            MPI_Aint *wide = widened(places, *count); ARRAY_IN(MPI_Datatype, Type, types, *count),
            C(Type_struct)(*count, blocks, wide, types_c, &made), ARRAY_OUT(Type, types, 0) free(wide))
