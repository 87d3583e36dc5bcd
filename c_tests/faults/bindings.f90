! The calls of fault tolerance, from Fortran.
! ours: MPICH has no Fortran entries for them.
! ranks: 3
program bindings
  use mpi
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
  call MPI_Finalize(ierror)
end program
