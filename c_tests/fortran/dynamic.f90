! Sessions, and spawning with Fortran's arrays of strings.
! ours: Debian's MPICH cannot spawn.
! ranks: 2
program main
  use mpi_f08
  implicit none
  type(MPI_Session) :: session
  type(MPI_Comm) :: other
  character(len=500) :: commands(2), word
  character(len=12) :: table(2, 3)
  integer :: length, codes(2), rank, counts(2)

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_get_parent(other)
  if (other /= MPI_COMM_NULL) then
    call get_command_argument(command_argument_count(), word)
    length = command_argument_count() + merge(10, 0, word == 'two words')
    call MPI_Gather(length, 1, MPI_INTEGER, counts, 1, MPI_INTEGER, 0, other)
    call MPI_Comm_disconnect(other)
    call MPI_Finalize()
    stop
  end if

  call MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, session)
  length = len(word)
  call MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 1, length, word)
  if (word /= 'mpi://SELF' .or. length /= 10) error stop 'the name of a set'
  call MPI_Session_finalize(session)

  call get_command_argument(0, commands(1))
  commands(2) = commands(1)
  table = ' '
  table(1, 1) = 'one'
  table(2, 1:2) = [character(len=12) :: 'first', ' two words']
  call MPI_Comm_spawn_multiple(2, commands, table, [1, 1], [MPI_INFO_NULL, MPI_INFO_NULL], 0, MPI_COMM_WORLD, other, codes)
  if (any(codes /= MPI_SUCCESS)) error stop 'error codes'
  call expect([1, 12])
  call MPI_Comm_spawn(commands(1), table(2, :), 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, other, MPI_ERRCODES_IGNORE)
  call expect([12, 12])
  call MPI_Comm_spawn(commands(1), MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, other, MPI_ERRCODES_IGNORE)
  call expect([0, 0])
  call MPI_Finalize()
contains
  subroutine expect(wanted)
    integer, intent(in) :: wanted(2)
    call MPI_Gather(length, 1, MPI_INTEGER, counts, 1, MPI_INTEGER, merge(MPI_ROOT, MPI_PROC_NULL, rank == 0), other)
    if (rank == 0 .and. any(counts /= wanted)) error stop 'arguments'
    call MPI_Comm_disconnect(other)
  end subroutine
end program
