/* Random point-to-point traffic. */

enum { MAX_MESSAGES = 24 };

typedef struct {
    int from, to, tag, count, serial, mode, spaced_out, spaced_in;
    Array out, in;
} Message;

static Message draw_message(Plan *plan, int tags) {
    Message message;
    message.from = draw(plan, plan->size), message.to = draw(plan, plan->size), message.tag = draw(plan, tags);
    message.count = draw_count(plan), message.serial = draw_serial(plan), message.mode = draw(plan, 4);
    message.spaced_out = !draw(plan, 4), message.spaced_in = !draw(plan, 4);
    message.out = make_array(message.from == plan->rank ? message.count : 0, message.spaced_out);
    fill(message.out, 0, message.out.count, message.serial);
    /* A receive may have room to spare. */
    message.in = make_array(message.to == plan->rank ? message.count + message.serial % 3 : 0, message.spaced_in);
    return message;
}

static void verify_message(Plan *plan, Message *message, const MPI_Status *status) {
    Array wanted = make_array(message->in.count, message->spaced_in);
    if (message->to == plan->rank) {
        int count;
        MPI_Get_count(status, message->in.type, &count);
        CHECK(count == message->count && status->MPI_SOURCE == message->from && status->MPI_TAG == message->tag);
        fill(wanted, 0, message->count, message->serial);
    }
    compare("message", message->serial, message->in, wanted);
    free(message->out.ints);
}

#define OUT(message) (message)->out.ints, (message)->count, (message)->out.type, (message)->to, (message)->tag
#define IN(message) (message)->in.ints, (message)->in.count, (message)->in.type

/* Blocking calls cannot deadlock when all ranks make them in one order. */
static void blocking_messages(Plan *plan) {
    for (int left = draw(plan, MAX_MESSAGES); left > 0; left--) {
        Message message = draw_message(plan, 3);
        MPI_Status status;
        int sends = message.from == plan->rank, receives = message.to == plan->rank;
        if (sends && receives) MPI_Sendrecv(OUT(&message), IN(&message), message.from, message.tag, plan->comm, &status);
        else if (sends) (message.mode ? MPI_Send : MPI_Ssend)(OUT(&message), plan->comm);
        else if (receives) MPI_Recv(IN(&message), message.from, message.mode % 2 ? MPI_ANY_TAG : message.tag, plan->comm, &status);
        verify_message(plan, &message, &status);
    }
}

static void complete(int style, int count, MPI_Request *requests, MPI_Status *statuses) {
    MPI_Status status;
    if (style == 0) MPI_Waitall(count, requests, statuses);
    for (int done = style != 1; !done;) MPI_Testall(count, requests, &done, statuses);
    for (int index = 0; style == 2 && index != MPI_UNDEFINED;) {
        MPI_Waitany(count, requests, &index, &status);
        if (index != MPI_UNDEFINED) statuses[index] = status;
    }
}

/* Takes messages as they come. Those of one sender must come in their order. */
static void receive_by_probes(Plan *plan, Message *messages, int count, MPI_Status *statuses) {
    int next[MAX_RANKS] = {0};
    for (int i = 0; i < count; i++) {
        if (messages[i].to != plan->rank) continue;
        MPI_Message found;
        MPI_Status status;
        MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, plan->comm, &found, &status);
        int *at = &next[status.MPI_SOURCE];
        while (*at < count && (messages[*at].from != status.MPI_SOURCE || messages[*at].to != plan->rank)) ++*at;
        if (*at == count) NOTE("rank %d sent a message too many", status.MPI_SOURCE), MPI_Abort(WORLD, 1);
        MPI_Mrecv(IN(&messages[*at]), &found, &statuses[*at]);
        ++*at;
    }
}

/* Many messages at once. Receives are posted before the sends, after them, tag by tag, or not at all. */
static void message_burst(Plan *plan) {
    enum { EARLY, LATE, BY_TAG, PROBED, TAGS = 3 };
    Message messages[MAX_MESSAGES];
    MPI_Request sends[MAX_MESSAGES], receives[MAX_MESSAGES];
    MPI_Status statuses[MAX_MESSAGES], ignored[MAX_MESSAGES];
    int count = draw(plan, MAX_MESSAGES), posting = draw(plan, 4), style = draw(plan, 3);
    for (int i = 0; i < count; i++) messages[i] = draw_message(plan, TAGS), sends[i] = receives[i] = MPI_REQUEST_NULL;
    for (int phase = 0; phase < 2 + TAGS; phase++)
        for (int i = 0; i < count; i++) {
            Message *message = &messages[i];
            int due = posting == BY_TAG ? 1 + TAGS - message->tag : posting == EARLY ? 0 : 2;
            int tag = posting != BY_TAG && message->mode % 2 ? MPI_ANY_TAG : message->tag;
            if (phase == due && posting != PROBED && message->to == plan->rank)
                MPI_Irecv(IN(message), message->from, tag, plan->comm, &receives[i]);
            if (phase != 1 || message->from != plan->rank) continue;
            (message->mode == 0 ? MPI_Issend : message->mode == 1 ? MPI_Send_init : MPI_Isend)(OUT(message), plan->comm, &sends[i]);
            if (message->mode == 1) MPI_Start(&sends[i]);
        }
    if (posting == PROBED) receive_by_probes(plan, messages, count, statuses);
    else complete(style, count, receives, statuses);
    complete(style, count, sends, ignored);
    for (int i = 0; i < count; i++) {
        if (sends[i] != MPI_REQUEST_NULL) MPI_Request_free(&sends[i]);
        verify_message(plan, &messages[i], &statuses[i]);
    }
    /* A wildcard must not take a message of a later step. */
    if (posting == PROBED) MPI_Barrier(plan->comm);
}
