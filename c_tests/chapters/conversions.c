// Handles and statuses come back unchanged from Fortran's form, and from an int.
// ranks: 1
// once: it sends only to itself
#include "files.h"

// Both handles come back, and their integers differ.
#define CHECK_TRIP(there, back, handle, other) \
    CHECK(back(there(handle)) == (handle) && back(there(other)) == (other) && there(handle) != there(other))

// The standard ABI has no conversions for Fortran.
#if defined MPI_ABI_VERSION && !defined UNDERWAY
#define ONLY_INTS
#define MPI_Comm_c2f MPI_Comm_toint
#define MPI_File_c2f MPI_File_toint
#define CHECK_TRIPS(prefix, handle, other) CHECK_TRIP(prefix##_toint, prefix##_fromint, handle, other)
#elif defined UNDERWAY
// Where a conversion is a macro, we have the function too.
#define CHECK_TRIPS(prefix, handle, other) \
    CHECK_TRIP(prefix##_c2f, prefix##_f2c, handle, other); \
    CHECK_TRIP((prefix##_c2f), (prefix##_f2c), handle, other); \
    CHECK_TRIP(prefix##_toint, prefix##_fromint, handle, other)
#elif MPI_VERSION >= 5
#define CHECK_TRIPS(prefix, handle, other) \
    CHECK_TRIP(prefix##_c2f, prefix##_f2c, handle, other); \
    CHECK_TRIP(prefix##_toint, prefix##_fromint, handle, other)
#else
#define CHECK_TRIPS(prefix, handle, other) CHECK_TRIP(prefix##_c2f, prefix##_f2c, handle, other)
#endif

static void handles(void) {
    MPI_Comm comm = reversed_world();
    MPI_Datatype type = spaced_int();
    MPI_File file = scratch_file("one"), second = scratch_file("two");
    MPI_Group group;
    MPI_Info info;
    MPI_Win win;
    MPI_Request request;
    MPI_Message message;
    MPI_Comm_group(comm, &group);
    MPI_Info_create(&info);
    MPI_Win_create_dynamic(info, comm, &win);
    MPI_Issend(NULL, 0, MPI_INT, 0, 0, comm, &request);
    MPI_Mprobe(0, 0, comm, &message, MPI_STATUS_IGNORE);

    CHECK_TRIPS(MPI_Comm, comm, MPI_COMM_NULL);
    CHECK_TRIPS(MPI_Type, type, MPI_INT);
    CHECK_TRIPS(MPI_File, file, MPI_FILE_NULL);
    CHECK_TRIPS(MPI_File, file, second);
    CHECK_TRIPS(MPI_Group, group, MPI_GROUP_EMPTY);
    CHECK_TRIPS(MPI_Info, info, MPI_INFO_NULL);
    CHECK_TRIPS(MPI_Win, win, MPI_WIN_NULL);
    CHECK_TRIPS(MPI_Request, request, MPI_REQUEST_NULL);
    CHECK_TRIPS(MPI_Message, message, MPI_MESSAGE_NO_PROC);
    CHECK_TRIPS(MPI_Op, MPI_SUM, MPI_OP_NULL);
    CHECK_TRIPS(MPI_Errhandler, MPI_ERRORS_RETURN, MPI_ERRHANDLER_NULL);
#ifdef UNDERWAY
    CHECK_EQ(MPI_Session_f2c(MPI_Session_c2f(MPI_SESSION_NULL)), MPI_SESSION_NULL);
    CHECK_EQ((MPI_Session_f2c)((MPI_Session_c2f)(MPI_SESSION_NULL)), MPI_SESSION_NULL);
    CHECK_EQ(MPI_Session_fromint(MPI_Session_toint(MPI_SESSION_NULL)), MPI_SESSION_NULL);
#endif
    // These are Fortran's constants.
    CHECK_EQ(MPI_Comm_c2f(MPI_COMM_WORLD), BY_ABI(0x44000000, 0x101, 0));
    CHECK_EQ(MPI_File_c2f(MPI_FILE_NULL), BY_ABI(0, 0x118, 0));

    MPI_Mrecv(NULL, 0, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_free(&win);
    MPI_Info_free(&info);
    MPI_Group_free(&group);
    MPI_File_close(&file);
    MPI_File_close(&second);
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);
}

static void statuses(void) {
#ifndef ONLY_INTS
    MPI_Status status = {.MPI_SOURCE = 3, .MPI_TAG = 4, .MPI_ERROR = MPI_ERR_IO}, back = {0};
    MPI_Fint fortran[MPI_F_STATUS_SIZE];
    MPI_Status_set_elements(&status, MPI_INT, 5);
    MPI_Status_c2f(&status, fortran);
    CHECK(fortran[MPI_F_SOURCE] == 3 && fortran[MPI_F_TAG] == 4 && fortran[MPI_F_ERROR] == MPI_ERR_IO);
    MPI_Status_f2c(fortran, &back);
    CHECK_STATUS(back, 3, 4, 5);
    CHECK_EQ(back.MPI_ERROR, MPI_ERR_IO);
#endif

#ifdef UNDERWAY // MPICH keeps these in its Fortran library, and checks no status.
    MPI_F08_status modern, again = {0};
    MPI_Status_set_cancelled(&status, 1);
    MPI_Status_c2f08(&status, &modern);
    CHECK(modern.MPI_SOURCE == 3 && modern.MPI_TAG == 4 && modern.MPI_ERROR == MPI_ERR_IO);
    MPI_Status_f082f(&modern, fortran);
    MPI_Status_f2f08(fortran, &again);
    MPI_Status_f082c(&again, &back);
    CHECK(was_cancelled(&back));
    CHECK(!memcmp(&back, &status, sizeof status));
    WITH_ERRORS_RETURNED {
        CHECK_FAILS(MPI_Status_c2f(MPI_STATUS_IGNORE, fortran));
        CHECK_FAILS(MPI_Status_f2c(fortran, MPI_STATUS_IGNORE));
    }
#endif
}

int main(void) {
    start();
    handles();
    statuses();
    return finish();
}
