! The body of the programs that use integers for handles: one call of each kind of argument, and each kind of callback.
  integer :: ierror, rank, ranks, wrong
  wrong = 0
  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
  call messages()
  call special_addresses()
  call arrays_of_handles()
  call strings()
  call attributes()
  call callbacks()
  call memory()
  call MPI_Finalize(ierror)
  if (wrong > 0) error stop 1

contains

  subroutine check(holds, what)
    logical :: holds
    character(len=*) :: what
    if (holds .and. ierror == MPI_SUCCESS) return
    print *, 'rank', rank, 'failed: ', what, ierror
    wrong = wrong + 1
  end subroutine

  subroutine messages()
    integer :: requests(3), statuses(MPI_STATUS_SIZE, 3), status(MPI_STATUS_SIZE), which, indices(3), done, left
    integer, volatile :: got, sent
    logical :: flag
    left = mod(rank + ranks - 1, ranks)
    sent = rank + 100
    requests = MPI_REQUEST_NULL
    call MPI_Irecv(got, 1, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, requests(3), ierror)
    call MPI_Isend(sent, 1, MPI_INTEGER, mod(rank + 1, ranks), 7, MPI_COMM_WORLD, requests(1), ierror)
    call MPI_Waitany(2, requests(2:3), which, status, ierror)
    call check(which == 2 .and. requests(3) == MPI_REQUEST_NULL .and. got == left + 100, 'an index counts from 1')
    call MPI_Get_count(status, MPI_INTEGER, done, ierror)
    call check(status(MPI_SOURCE) == left .and. status(MPI_TAG) == 7 .and. done == 1, 'a status')
    call MPI_Waitsome(3, requests, done, indices, statuses, ierror)
    call check(done == 1 .and. indices(1) == 1, 'indices count from 1')
    call MPI_Testany(3, requests, which, flag, MPI_STATUS_IGNORE, ierror)
    call check(flag .and. which == MPI_UNDEFINED, 'no index')
    call MPI_Waitall(3, requests, MPI_STATUSES_IGNORE, ierror)
    call check(all(MPI_STATUS_IGNORE == 0) .and. MPI_Wtime() > 0, 'an ignored status is not written')
  end subroutine

  subroutine special_addresses()
    integer :: total, absolute, graph, sources, destinations
    integer, volatile :: value
    integer(MPI_ADDRESS_KIND) :: address(1)
    logical :: weighted
    total = 1
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
    call check(total == ranks, 'MPI_IN_PLACE')
    value = rank + 5
    call MPI_Get_address(value, address(1), ierror)
    call MPI_Type_create_struct(1, [1], address, [MPI_INTEGER], absolute, ierror)
    call MPI_Type_commit(absolute, ierror)
    call MPI_Bcast(MPI_BOTTOM, 1, absolute, 0, MPI_COMM_WORLD, ierror)
    call MPI_Type_free(absolute, ierror)
    call check(value == 5 .and. absolute == MPI_DATATYPE_NULL, 'MPI_BOTTOM')
    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [rank], MPI_UNWEIGHTED, 1, [rank], MPI_UNWEIGHTED, &
      MPI_INFO_NULL, .false., graph, ierror)
    call MPI_Dist_graph_neighbors_count(graph, sources, destinations, weighted, ierror)
    call check(.not. weighted, 'MPI_UNWEIGHTED')
    call MPI_Comm_free(graph, ierror)
  end subroutine

  subroutine arrays_of_handles()
    integer :: sent(ranks + 1), got(ranks + 1), at, ring
    integer(MPI_ADDRESS_KIND) :: places(2)
    sent = rank
    call MPI_Alltoallw(sent(1), [(1, at = 1, ranks)], [(4 * at, at = 0, ranks - 1)], [(MPI_INTEGER, at = 1, ranks)], &
      got(1), [(1, at = 1, ranks)], [(4 * at, at = 0, ranks - 1)], [(MPI_INTEGER, at = 1, ranks)], MPI_COMM_WORLD, ierror)
    call check(all(got(:ranks) == [(at, at = 0, ranks - 1)]), 'a datatype for each rank')
    call MPI_Cart_create(MPI_COMM_WORLD, 1, [ranks], [.true.], .false., ring, ierror)
    places = [0, 4]
    call MPI_Neighbor_alltoallw(sent(1), [1, 1], places, [MPI_INTEGER, MPI_INTEGER], &
      got(1), [1, 1], places, [MPI_INTEGER, MPI_INTEGER], ring, ierror)
    call check(got(2) == mod(rank + 1, ranks), 'a datatype for each neighbour')
    call MPI_Comm_free(ring, ierror)
  end subroutine

  subroutine strings()
    character(len=MPI_MAX_OBJECT_NAME) :: name
    character(len=8) :: value
    integer :: info, length
    logical :: flag
    call MPI_Comm_set_name(MPI_COMM_SELF, ' my own  ', ierror)
    call MPI_Comm_get_name(MPI_COMM_SELF, name, length, ierror)
    call check(name == ' my own' .and. length == 7, 'a name keeps only its leading blanks')
    call MPI_Info_create(info, ierror)
    call MPI_Info_set(info, ' key ', ' abcdef ', ierror)
    length = 3
    call MPI_Info_get_string(info, 'key', length, value, flag, ierror)
    call check(flag .and. value == 'abc' .and. length == 6, 'a length has no final zero')
    call MPI_Info_get(info, 'other', 8, value, flag, ierror)
    call check(.not. flag .and. value == 'abc', 'a missing value is not written')
    call MPI_Info_free(info, ierror)
  end subroutine

  subroutine attributes()
    external :: add_state
    integer(MPI_ADDRESS_KIND) :: value
    integer :: key, copy
    logical :: flag
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, flag, ierror)
    call check(flag .and. value >= 32767 .and. value <= huge(key), 'a predefined attribute is a number')
    call MPI_Comm_create_keyval(add_state, MPI_COMM_NULL_DELETE_FN, key, 2_MPI_ADDRESS_KIND**40, ierror)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, key, -3_MPI_ADDRESS_KIND, ierror)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy, ierror)
    call MPI_Comm_get_attr(copy, key, value, flag, ierror)
    call check(flag .and. value == 2_MPI_ADDRESS_KIND**40 - 3 + MPI_COMM_WORLD, 'a copy callback')
    call MPI_Comm_free(copy, ierror)
  end subroutine

  subroutine callbacks()
    external :: add_type, note_error
    integer :: op, handler, total, noted_comm, noted_class, code
    common /noted/ noted_comm, noted_class
    call MPI_Op_create(add_type, .true., op, ierror)
    total = 0
    call MPI_Reduce_local(rank, total, 1, MPI_INTEGER, op, ierror)
    call check(total == rank + MPI_INTEGER, 'an operation')
    call MPI_Comm_create_errhandler(note_error, handler, ierror)
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, handler, ierror)
    call MPI_Send(total, 1, MPI_INTEGER, 5, 0, MPI_COMM_SELF, code)
    call check(code /= MPI_SUCCESS .and. noted_comm == MPI_COMM_SELF .and. noted_class == MPI_ERR_RANK, 'a handler')
  end subroutine

  subroutine memory()
    integer :: space(1000), length, window
    integer(MPI_ADDRESS_KIND) :: base, value
    logical :: flag
    space = 9
    call MPI_Buffer_attach(space(1), 4000, ierror)
    call MPI_Buffer_detach(space(1), length, ierror)
    call check(length == 4000 .and. space(1) == 9, 'a detached buffer is left alone')
    call MPI_Win_allocate(64_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, base, window, ierror)
    call MPI_Win_get_attr(window, MPI_WIN_BASE, value, flag, ierror)
    call check(value == base, 'an address as an attribute')
    call MPI_Win_get_attr(window, MPI_WIN_CREATE_FLAVOR, value, flag, ierror)
    call check(value == MPI_WIN_FLAVOR_ALLOCATE, 'a constant as an attribute')
    call MPI_Win_free(window, ierror)
  end subroutine
end program

subroutine add_state(comm, key, state, old, new, flag, ierror)
  integer :: comm, key, ierror
  integer(8) :: state, old, new
  logical :: flag
  new = old + state + comm
  flag = key /= 0
  ierror = 0
end subroutine

subroutine add_type(input, output, length, datatype)
  integer :: length, datatype, input(length), output(length)
  output = output + input + datatype
end subroutine

subroutine note_error(comm, code)
  integer :: comm, code, noted_comm, noted_class, ierror
  common /noted/ noted_comm, noted_class
  noted_comm = comm
  call MPI_Error_class(code, noted_class, ierror)
end subroutine
