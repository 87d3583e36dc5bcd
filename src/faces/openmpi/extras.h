/* What programs import from Open MPI's three Fortran libraries, beside the standard's entry points. */

ALIAS(f_sync_reg, f_sync_reg_f08)
ALIAS(pcontrol, pcontrol_f08)
ALIAS(aint_add, aint_add_f08)
ALIAS(aint_diff, aint_diff_f08)
SYMBOL_ALIAS(mpi_buffer_detach_f08_, ompi_buffer_detach_f08)
SYMBOL_ALIAS(pmpi_buffer_detach_f08_, pompi_buffer_detach_f08)

/* The functions as subroutines, which its older mpi module calls. */
void mpi_wtime_f90_(double *result) { *result = MPI_Wtime(); }
void mpi_wtick_f90_(double *result) { *result = MPI_Wtick(); }
void mpi_aint_add_f90_(MPI_Aint *base, MPI_Aint *disp, MPI_Aint *result) { *result = MPI_Aint_add(*base, *disp); }
void mpi_aint_diff_f90_(MPI_Aint *first, MPI_Aint *second, MPI_Aint *result) { *result = MPI_Aint_diff(*first, *second); }

/* Its C function only raises an error. */
int PMPIX_Comm_ishrink(MPI_Comm);
SUBROUTINE(mpix_comm_ishrink, (int *comm, void *newcomm, void *request, int *ierror), (void)newcomm, (void)request;
           *ierror = PMPIX_Comm_ishrink(PMPI_Comm_f2c(*comm));)
TWIN_ALIASES(mpix_comm_ishrink, mpix_comm_ishrink_f08)

#define CALLBACK(name) SYMBOL_ALIAS(mpi_##name##_, __mpi_f08_callbacks_MOD_mpi_##name)
#define CALLBACKS_OF(object) CALLBACK(object##_dup_fn) CALLBACK(object##_null_copy_fn) CALLBACK(object##_null_delete_fn)
CALLBACKS_OF(comm) CALLBACKS_OF(type) CALLBACKS_OF(win) CALLBACK(conversion_fn_null)

/* MPI_Sizeof has a procedure for each type and rank. */
#define RANK(type, rank) ALIAS(sizeof_##type##_scalar, sizeof_##type##_r##rank)
#define SIZEOF(type, bytes) \
    ENTRY(sizeof_##type##_scalar, (void *x, int *size, int *ierror), (void)x; *size = bytes, *ierror = MPI_SUCCESS;) \
    RANK(type, 1) RANK(type, 2) RANK(type, 3) RANK(type, 4) RANK(type, 5) RANK(type, 6) RANK(type, 7) RANK(type, 8) \
    RANK(type, 9) RANK(type, 10) RANK(type, 11) RANK(type, 12) RANK(type, 13) RANK(type, 14) RANK(type, 15)
SIZEOF(character, 1) SIZEOF(logical, 4) SIZEOF(int8, 1) SIZEOF(int16, 2) SIZEOF(int32, 4) SIZEOF(int64, 8)
SIZEOF(real32, 4) SIZEOF(real64, 8) SIZEOF(real128, 16) SIZEOF(complex32, 8) SIZEOF(complex64, 16) SIZEOF(complex128, 32)

/* gfortran's tables for C_PTR and C_FUNPTR as class(*), which lie in a module of Open MPI 5. */
struct type_table { int hash; size_t size; void *parent, *initial; void (*copy)(void **, void **); void *final, *release; };
#define OF_POINTER(part, type) __mpi_f08_types_MOD___##part##___iso_c_binding_##type
#define POINTER_TABLE(type) \
    void *OF_POINTER(def_init, type); \
    void OF_POINTER(copy, type)(void **from, void **to) { *to = *from; } \
    struct type_table OF_POINTER(vtab, type) = {.size = 8, .initial = &OF_POINTER(def_init, type), .copy = OF_POINTER(copy, type)};
POINTER_TABLE(C_ptr) POINTER_TABLE(C_funptr)

/* The operators on handles. Their module is mpi_f08_types in 4.1, and mpi_types in 5.0. */
#define OPERATOR(name, operator) \
    int __mpi_types_MOD_ompi_##name(const int *a, const int *b) { return *a operator *b; } \
    SYMBOL_ALIAS(__mpi_types_MOD_ompi_##name, __mpi_f08_types_MOD_ompi_##name)
#define OPERATORS(handle) OPERATOR(handle##_op_eq, ==) OPERATOR(handle##_op_ne, !=)
OPERATORS(comm) OPERATORS(datatype) OPERATORS(errhandler) OPERATORS(file) OPERATORS(group)
OPERATORS(info) OPERATORS(message) OPERATORS(op) OPERATORS(request) OPERATORS(win)
