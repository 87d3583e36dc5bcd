! The mpi_f08 module: typed handles, optional errors, sentinels, callbacks, C pointers and arrays of handles.
! ours: the mpi_f08 of MPICH 4.0 counts the index of a request from 0.
! ranks: 2
module callbacks
  use mpi_f08
  use, intrinsic :: iso_c_binding
  implicit none
  integer :: seen = 0
  type(MPI_Comm) :: where
contains
  subroutine add(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer :: len
    type(MPI_Datatype) :: datatype
    integer, pointer :: left(:), right(:)
    call c_f_pointer(invec, left, [len])
    call c_f_pointer(inoutvec, right, [len])
    if (datatype == MPI_INTEGER) right = left + right
  end subroutine

  subroutine on_error(comm, code)
    type(MPI_Comm) :: comm
    integer :: code
    where = comm
    call MPI_Error_class(code, seen)
  end subroutine

  subroutine on_delete(comm, key, value, state, ierror)
    type(MPI_Comm) :: comm
    integer :: key, ierror
    integer(MPI_ADDRESS_KIND) :: value, state
    where = comm
    seen = merge(int(value + state), 0, key /= MPI_KEYVAL_INVALID)
    ierror = MPI_SUCCESS
  end subroutine

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(len=*), intent(in) :: what
    if (.not. holds) error stop what
  end subroutine
end module

program main
  use callbacks
  implicit none
  type(MPI_Comm) :: copy, old
  type(MPI_Op) :: op
  type(MPI_Errhandler) :: handler
  type(MPI_Request) :: requests(40)
  type(MPI_Status) :: status, statuses(40)
  type(MPI_Datatype) :: pair, types(3)
  type(MPI_Win) :: win
  type(c_ptr) :: address
  integer :: rank, e, key, length, at, values(40), integers(3), got(2)
  integer, pointer :: memory
  integer(MPI_ADDRESS_KIND) :: places(2)
  character, target :: space(1000)
  character(len=MPI_MAX_OBJECT_NAME) :: name

  call MPI_Init()
  call MPI_Comm_dup(comm=MPI_COMM_WORLD, newcomm=copy, ierror=e)
  call MPI_Comm_rank(copy, rank)
  call check(e == MPI_SUCCESS .and. copy /= MPI_COMM_WORLD .and. MPI_Wtime() > 0, 'handles')
  call MPI_Comm_set_name(copy, 'copy')
  call MPI_Comm_get_name(copy, name, length)
  call check(name == 'copy' .and. length == 4, 'name')

  call MPI_Op_create(add, .true., op)
  at = rank + 3
  call MPI_Allreduce(MPI_IN_PLACE, at, 1, MPI_INTEGER, op, copy)
  call check(at == 7, 'user operation in place')

  do at = 1, 40
    call MPI_Irecv(values(at), 1, MPI_INTEGER, 1 - rank, at, copy, requests(at))
    call MPI_Send(at, 1, MPI_INTEGER, 1 - rank, at, copy)
  end do
  call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
  call MPI_Waitany(2, requests, at, status)
  call MPI_Get_count(status, MPI_INTEGER, length)
  call check(at == 2 .and. status%MPI_SOURCE == 1 - rank .and. length == 1, 'index and status')
  call MPI_Waitall(40, requests, statuses)
  call MPI_F_sync_reg(values)
  call check(all(values == [(at, at=1, 40)]) .and. statuses(40)%MPI_TAG == 40, 'statuses')
  call check(requests(40) == MPI_REQUEST_NULL .and. MPI_STATUS_IGNORE%MPI_TAG == 0, 'requests')

  places = [0, 4]
  call MPI_Type_create_struct(2, [1, 1], places, [MPI_REAL, MPI_INTEGER], pair)
  types = MPI_CHARACTER
  call MPI_Type_get_contents(pair, 3, 2, 3, integers, places, types)
  call check(types(1) == MPI_REAL .and. types(2) == MPI_INTEGER .and. types(3) == MPI_CHARACTER, 'contents')
  types = MPI_INTEGER
  call MPI_Alltoallw([rank, rank], [1, 1], [0, 4], types, got, [1, 1], [4, 0], types, copy)
  call check(all(got == [1, 0]), 'alltoallw')
  call MPI_Cart_create(copy, 1, [2], [.true.], .false., old)
  call MPI_Neighbor_alltoallw([rank, rank], [1, 1], places, types, got, [1, 1], places, types, old)
  call check(all(got == 1 - rank), 'neighbours')

  call MPI_Win_allocate(4_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, copy, address, win)
  call c_f_pointer(address, memory)
  call MPI_Win_fence(0, win)
  call MPI_Put(rank, 1, MPI_INTEGER, 1 - rank, 0_MPI_ADDRESS_KIND, 1, MPI_INTEGER, win)
  call MPI_Win_fence(MPI_MODE_NOSUCCEED, win)
  call check(memory == 1 - rank, 'window')
  call MPI_Win_free(win)
  call MPI_Buffer_attach(space, 1000)
  call MPI_Buffer_detach(address, length)
  call check(length == 1000 .and. transfer(address, places(1)) == loc(space), 'detach')
  call MPI_Sizeof(places, length)
  call check(length == 8 .and. MPI_Aint_diff(places(2), places(1)) == 4, 'sizes')

  call MPI_Comm_create_errhandler(on_error, handler)
  call MPI_Comm_set_errhandler(copy, handler)
  call MPI_Send(at, 1, MPI_INTEGER, 9, 0, copy, e)
  call check(seen == MPI_ERR_RANK .and. e /= MPI_SUCCESS .and. where == copy, 'error handler')
  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, on_delete, key, 100_MPI_ADDRESS_KIND)
  call MPI_Comm_set_attr(copy, key, 11_MPI_ADDRESS_KIND)
  call MPI_Comm_dup(copy, old)
  call MPI_Comm_delete_attr(old, key)
  call check(seen == 111 .and. where == old, 'attribute')
  call MPI_Finalize()
end program
