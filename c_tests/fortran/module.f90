! The mpi module: sentinels, logicals, strings, indices, callbacks and files.
! ranks: 2
program main
  use mpi
  implicit none
  integer :: e, rank, value, index, key, op, copy, info, file, length, requests(2), status(MPI_STATUS_SIZE)
  integer(MPI_ADDRESS_KIND) :: attribute
  double precision :: pair(2)
  logical :: flag
  character(len=20) :: text
  character(len=MPI_MAX_OBJECT_NAME) :: name
  external :: add

  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  pair = [1d0, dble(rank)]
  call MPI_Allreduce(MPI_IN_PLACE, pair, 2, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, e)
  call check(nint(pair(1)) == 2 .and. nint(pair(2)) == 1, 'in place')
  call MPI_Op_create(add, .true., op, e)
  call MPI_Allreduce(rank + 3, value, 1, MPI_INTEGER, op, MPI_COMM_WORLD, e)
  call check(value == 7, 'user operation')

  requests(1) = MPI_REQUEST_NULL
  call MPI_Irecv(index, 1, MPI_INTEGER, 1 - rank, 4, MPI_COMM_WORLD, requests(2), e)
  call MPI_Send(rank, 1, MPI_INTEGER, 1 - rank, 4, MPI_COMM_WORLD, e)
  call MPI_Waitany(2, requests, value, status, e)
  call check(value == 2 .and. status(MPI_SOURCE) == 1 - rank .and. status(MPI_TAG) == 4, 'index and status')
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
  call check(all(MPI_STATUSES_IGNORE == 0), 'ignored statuses')

  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND, e)
  call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 2_MPI_ADDRESS_KIND**40, e)
  call MPI_Comm_dup(MPI_COMM_WORLD, copy, e)
  call MPI_Comm_get_attr(copy, key, attribute, flag, e)
  call check(flag .and. attribute == 2_MPI_ADDRESS_KIND**40, 'attribute')
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, attribute, flag, e)
  call check(flag .and. attribute >= 32767 .and. attribute < 2_MPI_ADDRESS_KIND**31, 'predefined attribute')

  call MPI_Comm_set_name(copy, 'a copy  ', e)
  call MPI_Comm_get_name(copy, name, length, e)
  call check(name == 'a copy' .and. length == 6, 'name')
  call MPI_Info_create(info, e)
  call MPI_Info_set(info, ' key ', ' value ', e)
  call MPI_Info_get(info, 'key', 20, text, flag, e)
  call check(flag .and. text == 'value', 'info')
  call MPI_Sizeof(pair, length, e)
  call check(length == 8, 'sizeof')

  call MPI_File_open(copy, 'data ', MPI_MODE_CREATE + MPI_MODE_RDWR, info, file, e)
  call MPI_File_write_at_all(file, 4_MPI_OFFSET_KIND * rank, rank + 8, 1, MPI_INTEGER, MPI_STATUS_IGNORE, e)
  call MPI_File_read_at(file, 4_MPI_OFFSET_KIND * rank, value, 1, MPI_INTEGER, status, e)
  call MPI_File_close(file, e)
  call check(value == rank + 8 .and. file == MPI_FILE_NULL, 'file')
  call MPI_Finalize(e)
contains
  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(len=*), intent(in) :: what
    if (.not. holds) error stop what
  end subroutine
end program

subroutine add(left, right, count, datatype)
  use mpi
  integer :: count, datatype, left(count), right(count)
  if (datatype == MPI_INTEGER) right = left + right
end subroutine
