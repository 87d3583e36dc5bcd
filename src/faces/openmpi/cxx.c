/* libmpi_cxx.so.40: the constants of the C++ classes of Open MPI 4.1, and the methods that its header lacks. */
#include <mpi.h>

/* An object of any of the classes. */
struct object {
    void *const *methods;
    void *handle;
};

void free_window(struct object *) __asm__("_ZN3MPI3Win4FreeEv");
void free_window(struct object *window) { MPI_Win_free((MPI_Win *)&window->handle); }

void free_datatype(struct object *) __asm__("_ZN3MPI8Datatype4FreeEv");
void free_datatype(struct object *datatype) { MPI_Type_free((MPI_Datatype *)&datatype->handle); }

void close_file(struct object *) __asm__("_ZN3MPI4File5CloseEv");
void close_file(struct object *file) { MPI_File_close((MPI_File *)&file->handle); }

/* MPI::Init calls it to prepare MPI::ERRORS_THROW_EXCEPTIONS, which we lack. */
void initialize(void) __asm__("_ZN3MPI20InitializeInterceptsEv");
void initialize(void) {}

/* The constructor of an abstract class. That of the derived class sets the methods. */
void construct_comm(struct object *) __asm__("_ZN3MPI4CommC2Ev");
void construct_comm(struct object *comm) { comm->handle = MPI_COMM_NULL; }

/* The program holds these tables, since the methods are inline. They follow two other words. A number is a name's length. */
#define CLASS(length, Class) extern void *const Class##_table[] __asm__("_ZTVN3MPI" #length #Class "E") __attribute__((weak));
#define OBJECT(Class, length, name, value) struct object cxx_##name __asm__("_ZN3MPI" #length #name "E") = {Class##_table + 2, value};
#define SAME(Class, length, name) OBJECT(Class, length, name, MPI_##name)
#define TYPE(length, name) SAME(Datatype, length, name)
#define OP(length, name) SAME(Op, length, name)

CLASS(8, Datatype) CLASS(2, Op) CLASS(9, Intracomm) CLASS(9, Comm_Null) CLASS(5, Group) CLASS(7, Request) CLASS(4, Info)
CLASS(3, Win) CLASS(4, File) CLASS(10, Errhandler)

void *const bottom __asm__("_ZN3MPI6BOTTOME") = MPI_BOTTOM, *const in_place __asm__("_ZN3MPI8IN_PLACEE") = MPI_IN_PLACE;
SAME(Intracomm, 10, COMM_WORLD) SAME(Intracomm, 9, COMM_SELF) SAME(Comm_Null, 9, COMM_NULL) SAME(Group, 10, GROUP_NULL)
SAME(Group, 11, GROUP_EMPTY) SAME(Request, 12, REQUEST_NULL) SAME(Info, 9, INFO_NULL) SAME(Win, 8, WIN_NULL)
SAME(File, 9, FILE_NULL) SAME(Errhandler, 15, ERRHANDLER_NULL) SAME(Errhandler, 16, ERRORS_ARE_FATAL)
SAME(Errhandler, 13, ERRORS_RETURN)
OP(7, OP_NULL) OP(3, MAX) OP(3, MIN) OP(3, SUM) OP(4, PROD) OP(6, MAXLOC) OP(6, MINLOC) OP(4, BAND) OP(3, BOR) OP(4, BXOR)
OP(4, LAND) OP(3, LOR) OP(4, LXOR) OP(7, REPLACE)
TYPE(13, DATATYPE_NULL) TYPE(4, CHAR) TYPE(5, SHORT) TYPE(3, INT) TYPE(4, LONG) TYPE(11, SIGNED_CHAR) TYPE(13, UNSIGNED_CHAR)
TYPE(14, UNSIGNED_SHORT) TYPE(8, UNSIGNED) TYPE(13, UNSIGNED_LONG) TYPE(5, FLOAT) TYPE(6, DOUBLE) TYPE(11, LONG_DOUBLE)
TYPE(4, BYTE) TYPE(6, PACKED) TYPE(5, WCHAR) TYPE(9, FLOAT_INT) TYPE(10, DOUBLE_INT) TYPE(8, LONG_INT) TYPE(9, SHORT_INT)
TYPE(15, LONG_DOUBLE_INT) TYPE(9, LONG_LONG) TYPE(13, LONG_LONG_INT) TYPE(18, UNSIGNED_LONG_LONG)
OBJECT(Datatype, 6, TWOINT, MPI_2INT) OBJECT(Datatype, 4, BOOL, MPI_CXX_BOOL) OBJECT(Datatype, 7, COMPLEX, MPI_CXX_COMPLEX)
OBJECT(Datatype, 14, DOUBLE_COMPLEX, MPI_CXX_DOUBLE_COMPLEX) OBJECT(Datatype, 19, LONG_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX)
TYPE(9, CHARACTER) TYPE(7, LOGICAL) TYPE(7, INTEGER) TYPE(8, INTEGER1) TYPE(8, INTEGER2) TYPE(8, INTEGER4) TYPE(4, REAL)
OBJECT(Datatype, 5, REAL2, &ompi_mpi_real2) TYPE(5, REAL4) TYPE(5, REAL8) TYPE(16, DOUBLE_PRECISION)
OBJECT(Datatype, 9, F_COMPLEX, MPI_COMPLEX) OBJECT(Datatype, 16, F_DOUBLE_COMPLEX, MPI_DOUBLE_COMPLEX)
OBJECT(Datatype, 10, TWOINTEGER, MPI_2INTEGER) OBJECT(Datatype, 7, TWOREAL, MPI_2REAL)
OBJECT(Datatype, 19, TWODOUBLE_PRECISION, MPI_2DOUBLE_PRECISION)
void *no_arguments __asm__("_ZN3MPI9ARGV_NULLE") = MPI_ARGV_NULL, *no_table __asm__("_ZN3MPI10ARGVS_NULLE") = MPI_ARGVS_NULL;

void ompi_mpi_cxx_op_intercept(void *input, void *inout, int *len, MPI_Datatype *datatype,
                               void (*function)(void *, void *, int, struct object *)) {
    function(input, inout, *len, &(struct object){Datatype_table + 2, *datatype});
}
