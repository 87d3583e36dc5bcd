/* What programs look for in Open MPI's header of this name. mpi.h declares the functions. */
#ifndef UNDERWAY_MPI_EXT_H
#define UNDERWAY_MPI_EXT_H

#include "mpi.h"

#define OMPI_HAVE_MPI_EXT 1
#define OMPI_HAVE_MPI_EXT_CUDA 1
#define MPIX_CUDA_AWARE_SUPPORT 1
#define OMPI_HAVE_MPI_EXT_FTMPI 1
#define OMPI_HAVE_MPIX_COMM_GET_FAILED 1
#define OMPI_HAVE_MPIX_COMM_ACK_FAILED 1

#if defined MPI_FT
#define MPIX_FT MPI_FT
#define MPIX_ERR_PROC_FAILED MPI_ERR_PROC_FAILED
#define MPIX_ERR_PROC_FAILED_PENDING MPI_ERR_PROC_FAILED_PENDING
#define MPIX_ERR_REVOKED MPI_ERR_REVOKED
#elif defined MPIX_ERR_REVOKED
#define MPIX_FT 0x6440000f
#else
#define MPIX_FT 599
#define MPIX_ERR_PROC_FAILED 101
#define MPIX_ERR_PROC_FAILED_PENDING 102
#define MPIX_ERR_REVOKED 103
#endif

#endif
