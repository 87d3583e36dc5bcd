/* Programs bring Open MPI's own header. This one is for our bindings and tests, and is not installed. */
typedef long MPI_Aint;
typedef long long MPI_Count;
typedef long long MPI_Offset;
typedef int MPI_Fint;

typedef struct ompi_communicator_t *MPI_Comm;
typedef struct ompi_datatype_t *MPI_Datatype;
typedef struct ompi_errhandler_t *MPI_Errhandler;
typedef struct ompi_file_t *MPI_File;
typedef struct ompi_group_t *MPI_Group;
typedef struct ompi_info_t *MPI_Info;
typedef struct ompi_message_t *MPI_Message;
typedef struct ompi_op_t *MPI_Op;
typedef struct ompi_request_t *MPI_Request;
typedef struct ompi_instance_t *MPI_Session;
typedef struct ompi_win_t *MPI_Win;

typedef struct {
    int MPI_SOURCE;
    int MPI_TAG;
    int MPI_ERROR;
    int cancelled;
    unsigned long length;
} MPI_Status;

typedef MPI_Status MPI_F08_status;

#include "../common.h"

MPI_Comm_copy_attr_function OMPI_C_MPI_COMM_DUP_FN;
MPI_Type_copy_attr_function OMPI_C_MPI_TYPE_DUP_FN;
MPI_Win_copy_attr_function OMPI_C_MPI_WIN_DUP_FN;
MPI_Copy_function OMPI_C_MPI_DUP_FN;
#undef MPI_DUP_FN
#define MPI_DUP_FN OMPI_C_MPI_DUP_FN
#define MPI_COMM_DUP_FN OMPI_C_MPI_COMM_DUP_FN
#define MPI_TYPE_DUP_FN OMPI_C_MPI_TYPE_DUP_FN
#define MPI_WIN_DUP_FN OMPI_C_MPI_WIN_DUP_FN

#define OPEN_MPI 1

extern MPI_Fint *MPI_F_STATUS_IGNORE;
extern MPI_Fint *MPI_F_STATUSES_IGNORE;
