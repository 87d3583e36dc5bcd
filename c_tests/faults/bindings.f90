! The calls of fault tolerance, from Fortran.
! ours: MPICH has no Fortran entries for them.
! ranks: 3
program bindings
  use mpi
  use mpi_ext
  implicit none
  integer :: ierror, rank, comm, smaller, group, flag, count, request, class
  logical :: is_revoked

  call MPI_Init(ierror)
  call MPI_Comm_dup(MPI_COMM_WORLD, comm, ierror)
  call MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN, ierror)
  call MPI_Comm_rank(comm, rank, ierror)
  call MPIX_Comm_revoke(comm, ierror)
  call MPIX_Comm_is_revoked(comm, is_revoked, ierror)
  call MPI_Barrier(comm, ierror)
  call MPI_Error_class(ierror, class, count)
  if (.not. is_revoked .or. class /= MPIX_ERR_REVOKED) error stop 'revoke'
  flag = 15 - 2**rank
  call MPIX_Comm_agree(comm, flag, ierror)
  if (ierror /= MPI_SUCCESS .or. flag /= 8) error stop 'agree'
  call MPIX_Comm_shrink(comm, smaller, ierror)
  call MPIX_Comm_iagree(smaller, flag, request, ierror)
  call MPI_Wait(request, MPI_STATUS_IGNORE, ierror)
  if (ierror /= MPI_SUCCESS .or. flag /= 8) error stop 'iagree'
  call MPIX_Comm_failure_ack(comm, ierror)
  call MPIX_Comm_ack_failed(comm, 3, count, ierror)
  if (count /= 0) error stop 'ack_failed'
  call MPIX_Comm_get_failed(comm, group, ierror)
  if (group /= MPI_GROUP_EMPTY) error stop 'get_failed'
  call MPIX_Comm_failure_get_acked(comm, group, ierror)
  if (group /= MPI_GROUP_EMPTY) error stop 'get_acked'
  call modern()
  call included()
  call MPI_Finalize(ierror)
end program

subroutine modern()
  use mpi_f08
  use mpi_f08_ext
  implicit none
  type(MPI_Comm) :: smaller
  type(MPI_Group) :: group
  logical :: is_revoked

  call MPIX_Comm_shrink(MPI_COMM_WORLD, newcomm=smaller)
  call MPIX_Comm_revoke(smaller)
  call PMPIX_Comm_is_revoked(smaller, is_revoked)
  call MPIX_Comm_get_failed(smaller, group)
  if (.not. is_revoked .or. group /= MPI_GROUP_EMPTY) error stop 'mpi_f08_ext'
end subroutine

subroutine included()
  implicit none
  include 'mpif.h'
  include 'mpif-ext.h'
  integer :: ierror
  integer(MPI_ADDRESS_KIND) :: tolerates
  logical :: is_set

  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPIX_FT, tolerates, is_set, ierror)
  if (.not. is_set .or. tolerates /= 0) error stop 'MPIX_FT'
  if (MPI_ERR_PROC_FAILED /= MPIX_ERR_PROC_FAILED .or. MPI_ERR_REVOKED /= MPIX_ERR_REVOKED) error stop 'classes'
end subroutine
