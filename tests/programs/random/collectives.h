/* Random collectives, of which the nonblocking ones stay pending while other steps run. */

static void finish_collective(Pending *call) {
    MPI_Wait(&call->request, MPI_STATUS_IGNORE);
    if (call->persistent) MPI_Request_free(&call->request);
    compare("collective", call->serial, call->in, call->wanted);
    free(call->out.ints);
}

/* Finishes the newest first, until `keep` are left. */
static void finish_collectives(Plan *plan, int keep) {
    while (plan->pending_count > keep) finish_collective(&plan->pending[--plan->pending_count]);
}

#define CALL(Blocking, Nonblocking, ...)                                                     \
    (form == 0   ? MPI_##Blocking(__VA_ARGS__, plan->comm)                                   \
     : form == 1 ? MPI_##Nonblocking(__VA_ARGS__, plan->comm, &call.request)                 \
                 : MPI_##Blocking##_init(__VA_ARGS__, plan->comm, MPI_INFO_NULL, &call.request))

static void collective(Plan *plan) {
    enum { BARRIER, BCAST, GATHER, SCATTER, ALLGATHER, ALLTOALL, REDUCE, ALLREDUCE, REDUCE_SCATTER, SCAN, KINDS };
    int kind = draw(plan, KINDS), form = draw(plan, 5) % 3, root = draw(plan, plan->size), count = draw_count(plan);
    int me = plan->rank, ranks = plan->size, serial = draw_serial(plan), reduces = kind >= REDUCE;
    int gaps = reduces ? 0 : draw(plan, 1 << 8) & draw(plan, 1 << 8);
    Pending call = {MPI_REQUEST_NULL, .persistent = form == 2, .serial = serial};
    Array out = call.out = make_array(count * ranks, gaps >> me % 8 & 1);
    Array in = call.in = make_array(count * ranks, gaps >> (me + 3) % 8 & 1);
    Array wanted = call.wanted = make_array(count * ranks, in.step - 1);
#define BLOCK(from, to) (serial + (from) * MAX_RANKS + (to))
    for (int to = 0; to < ranks; to++) fill(out, to * count, count, BLOCK(me, to));
    if (kind == BCAST) fill(wanted, 0, count, serial), fill(in, 0, me == root ? count : 0, serial);
    if (kind == SCATTER) fill(wanted, 0, count, BLOCK(root, me));
    int receives = me == root || (kind != GATHER && kind != REDUCE), mine = kind == ALLTOALL || kind == REDUCE_SCATTER ? me : 0;
    for (int from = 0; receives && from < (kind == SCAN ? me + 1 : ranks); from++) {
        if (kind == GATHER || kind == ALLGATHER || kind == ALLTOALL) fill(wanted, from * count, count, BLOCK(from, mine));
        for (int i = 0; reduces && i < count; i++) wanted.ints[i] += content(BLOCK(from, mine), i);
    }
    if (kind == BARRIER) form == 0 ? MPI_Barrier(plan->comm) : MPI_Ibarrier(plan->comm, &call.request), call.persistent = 0;
    if (kind == BCAST) CALL(Bcast, Ibcast, in.ints, count, in.type, root);
    if (kind == GATHER) CALL(Gather, Igather, out.ints, count, out.type, in.ints, count, in.type, root);
    if (kind == SCATTER) CALL(Scatter, Iscatter, out.ints, count, out.type, in.ints, count, in.type, root);
    if (kind == ALLGATHER) CALL(Allgather, Iallgather, out.ints, count, out.type, in.ints, count, in.type);
    if (kind == ALLTOALL) CALL(Alltoall, Ialltoall, out.ints, count, out.type, in.ints, count, in.type);
    if (kind == REDUCE) CALL(Reduce, Ireduce, out.ints, in.ints, count, MPI_INT, MPI_SUM, root);
    if (kind == ALLREDUCE) CALL(Allreduce, Iallreduce, out.ints, in.ints, count, MPI_INT, MPI_SUM);
    if (kind == REDUCE_SCATTER) CALL(Reduce_scatter_block, Ireduce_scatter_block, out.ints, in.ints, count, MPI_INT, MPI_SUM);
    if (kind == SCAN) CALL(Scan, Iscan, out.ints, in.ints, count, MPI_INT, MPI_SUM);
    if (call.persistent) MPI_Start(&call.request);
    if (plan->pending_count == MAX_PENDING) finish_collectives(plan, draw(plan, MAX_PENDING));
    if (form == 0) finish_collective(&call);
    else plan->pending[plan->pending_count++] = call;
}

static void some_collectives(Plan *plan) {
    for (int left = 1 + draw(plan, 8); left > 0; left--) collective(plan);
}
