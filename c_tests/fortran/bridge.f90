! The mpi module has the types of mpi_f08, the forms with a C_PTR, and explicit interfaces for its functions.
! ours: MPICH's two modules have separate types.
! once: it is about the declarations.
module modern_library
  use mpi_f08
  implicit none
  private
  public :: receive
contains
  subroutine receive(comm, status)
    type(MPI_Comm), intent(in) :: comm
    type(MPI_Status), intent(out) :: status
    integer :: rank, values(3)
    call MPI_Comm_rank(comm, rank)
    call MPI_Sendrecv([1, 2], 2, MPI_INTEGER, 1 - rank, 9, values, 3, MPI_INTEGER, 1 - rank, MPI_ANY_TAG, comm, status)
  end subroutine
end module

program main
  use mpi
  use modern_library
  use, intrinsic :: iso_c_binding
  implicit none
  type(MPI_Comm) :: comm
  type(MPI_Status) :: modern, back
  type(c_ptr) :: address
  integer :: e, rank, count, win, unit, status(MPI_STATUS_SIZE)
  integer(MPI_ADDRESS_KIND) :: bytes
  integer, pointer :: memory(:)

  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  comm%MPI_VAL = MPI_COMM_WORLD
  call receive(comm, modern)
  call MPI_Status_f082f(modern, status, e)
  call MPI_Get_count(status, MPI_INTEGER, count, e)
  call check(status(MPI_SOURCE) == 1 - rank .and. status(MPI_TAG) == 9 .and. count == 2, 'to an array')
  call PMPI_Status_f2f08(f_status=status, f08_status=back, ierror=e)
  call check(back%MPI_SOURCE == 1 - rank .and. back%MPI_TAG == 9, 'to a type')

  call check(comm /= MPI_Comm(MPI_COMM_SELF) .and. (comm .eq. comm), 'communicators')
  call check(MPI_Datatype(1) == MPI_Datatype(1) .and. MPI_Errhandler(1) /= MPI_Errhandler(2), 'datatypes and handlers')
  call check(MPI_File(1) == MPI_File(1) .and. MPI_Group(1) /= MPI_Group(2) .and. MPI_Info(1) == MPI_Info(1), 'others')
  call check(MPI_Message(1) == MPI_Message(1) .and. MPI_Op(1) /= MPI_Op(2) .and. MPI_Win(1) == MPI_Win(1), 'more')
  call check(MPI_Request(1) /= MPI_Request(2) .and. MPI_Session(1) == MPI_Session(1), 'the rest')

  bytes = 8
  call MPI_Alloc_mem_cptr(bytes, MPI_INFO_NULL, address, e)
  call c_f_pointer(address, memory, [2])
  call MPI_Free_mem(memory, e)
  call check(e == MPI_SUCCESS, 'memory')
  call MPI_Win_allocate_cptr(bytes, 4, MPI_INFO_NULL, MPI_COMM_SELF, address, win, e)
  call MPI_Win_free(win, e)
  call MPI_Win_allocate_shared_cptr(bytes, 4, MPI_INFO_NULL, MPI_COMM_SELF, address, win, e)
  call c_f_pointer(address, memory, [2])
  call MPI_Win_shared_query_cptr(win, 0, bytes, unit, address, e)
  call check(c_associated(address, c_loc(memory)) .and. unit == 4, 'window')
  call PMPI_F_sync_reg(memory)
  call MPI_Win_free(win, e)

  call MPI_Pcontrol(level=1)
  call MPI_Pcontrol(1, 'region')
  call check(PMPI_Aint_add(base=bytes, disp=bytes) == 16 .and. MPI_Aint_diff(addr2=2 * bytes, addr1=bytes) == -8, 'addresses')
  call MPI_Finalize(e)
contains
  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(len=*), intent(in) :: what
    if (.not. holds) error stop what
  end subroutine
end program
