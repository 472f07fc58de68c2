! ranks: 2. Array sections with gaps are buffers in mpi_f08, also for nonblocking calls and with large counts.
program sections
  use mpi_f08
  implicit none
  integer, asynchronous :: grid(6, 5), flat(9)
  integer :: original(6, 5), wanted(6, 5), packed(9), rank, at, count, code, class
  type(MPI_Request) :: requests(2)
  type(MPI_Status) :: status
  type(MPI_Datatype) :: spread, narrowed

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  original = reshape([(at, at = 1, 30)], [6, 5])
  packed = reshape(original(6:1:-2, 1:5:2), [9])

  ! Whole columns of the section, and parts of one.
  do count = 0, 9
    grid = original
    flat = 0
    call MPI_Irecv(flat, count, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(grid(6:1:-2, 1:5:2), int(count, MPI_COUNT_KIND), MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    if (any(flat(:count) /= packed(:count)) .or. any(flat(count + 1:) /= 0)) error stop 'a nonblocking send'
  end do

  grid = 0
  wanted = 0
  wanted(2, :) = packed(:5)
  call MPI_Irecv(grid(2, :), 20, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, requests(1))
  call MPI_Send(original(6:1:-2, 1:5:2), 20, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD)
  call MPI_Wait(requests(1), status)
  call MPI_Get_count(status, MPI_INTEGER, count)
  if (any(grid /= wanted) .or. count /= 5) error stop 'a nonblocking receive'

  grid = 0
  wanted = 0
  wanted(1:4, 1:3:2) = reshape(packed(:8), [4, 2])
  call MPI_Irecv(grid(1:4, 1:3:2), 4, MPI_2INTEGER, 1 - rank, 0, MPI_COMM_WORLD, requests(1))
  call MPI_Send(packed, 4, MPI_2INTEGER, 1 - rank, 0, MPI_COMM_WORLD)
  call MPI_Wait(requests(1), status)
  if (any(grid /= wanted)) error stop 'a datatype of several elements'

  grid = original
  wanted = original
  wanted(2:4, 2:4) = 2 * original(2:4, 2:4)
  call MPI_Allreduce(MPI_IN_PLACE, grid(2:4, 2:4), 9, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
  if (any(grid /= wanted)) error stop 'a reduction'

  call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN)
  call MPI_Iallreduce(MPI_IN_PLACE, grid(1, :), 5, MPI_INTEGER, MPI_SUM, MPI_COMM_SELF, requests(1), code)
  call MPI_Error_class(code, class)
  if (class /= MPI_ERR_BUFFER) error stop 'a section that cannot be described is refused'
  call MPI_Type_create_indexed_block(1, 1, [1], MPI_INTEGER, spread)
  call MPI_Type_create_resized(spread, 0_MPI_ADDRESS_KIND, 4_MPI_ADDRESS_KIND, narrowed)
  call MPI_Type_commit(narrowed)
  call MPI_Isend(grid(1, :), 2, narrowed, MPI_PROC_NULL, 0, MPI_COMM_SELF, requests(1), code)
  call MPI_Error_class(code, class)
  if (class /= MPI_ERR_BUFFER) error stop 'a datatype whose data lies outside its extent is refused'
  call MPI_Type_free(spread)
  call MPI_Type_free(narrowed)
  call MPI_Finalize()
end program
