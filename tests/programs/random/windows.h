/* Random one-sided epochs. A window has a part that is only read, a part that all add to, and a part for each origin's
 * puts, so that no two accesses of an epoch conflict. */

enum { READ_PART, SUM_PART, FIRST_PUT_PART, MAX_ACCESSES = 16 };
enum { FENCE, LOCK_ALL, LOCK, POST_START, EPOCH_KINDS };

typedef struct {
    MPI_Win win;
    int *memory, *model, part, serial;
} Window;

static void synchronise(Plan *plan, Window *window, int kind, int opening) {
    MPI_Group group;
    if (kind == FENCE) MPI_Win_fence(opening ? 0 : MPI_MODE_NOSUCCEED, window->win);
    if (kind == LOCK_ALL) opening ? MPI_Win_lock_all(0, window->win) : MPI_Win_unlock_all(window->win);
    if (kind == POST_START && opening) {
        MPI_Comm_group(plan->comm, &group);
        MPI_Win_post(group, 0, window->win), MPI_Win_start(group, 0, window->win);
        MPI_Group_free(&group);
    }
    if (kind == POST_START && !opening) MPI_Win_complete(window->win), MPI_Win_wait(window->win);
}

static void epoch(Plan *plan, Window *window) {
    enum { PUT, GET, ACCUMULATE, GET_ACCUMULATE };
    Array data[MAX_ACCESSES], wanted[MAX_ACCESSES];
    char put[MAX_RANKS][MAX_RANKS] = {{0}};
    int kind = draw(plan, EPOCH_KINDS), accesses = draw(plan, MAX_ACCESSES), part = window->part;
    synchronise(plan, window, kind, 1);
    for (int i = 0; i < accesses; i++) {
        int origin = draw(plan, plan->size), target = draw(plan, plan->size), action = draw(plan, 4), serial = draw_serial(plan);
        int count = draw_count(plan) % part, first = draw(plan, part - count), spaced = !draw(plan, 4);
        if (action == PUT && put[origin][target]++) action = GET;
        int reads = action == GET || action == GET_ACCUMULATE;
        int place = first + part * (reads ? READ_PART : action == PUT ? FIRST_PUT_PART + origin : SUM_PART);
        for (int j = 0; target == plan->rank && !reads && j < count; j++)
            window->model[place + j] = content(serial, j) + (action == PUT ? 0 : window->model[place + j]);
        data[i] = make_array(origin == plan->rank ? count : 0, spaced), wanted[i] = make_array(data[i].count, spaced);
        fill(wanted[i], 0, data[i].count, reads ? window->serial + target + 3 * first : serial);
        fill(data[i], 0, reads ? 0 : data[i].count, serial);
        if (origin != plan->rank) continue;
        if (kind == LOCK) MPI_Win_lock(serial % 2 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target, 0, window->win);
#define ACCESS data[i].ints, count, data[i].type, target, place, count, MPI_INT
        if (action == PUT) MPI_Put(ACCESS, window->win);
        if (action == GET) MPI_Get(ACCESS, window->win);
        if (action == ACCUMULATE) MPI_Accumulate(ACCESS, MPI_SUM, window->win);
        if (action == GET_ACCUMULATE) MPI_Get_accumulate(NULL, 0, MPI_INT, ACCESS, MPI_NO_OP, window->win);
        if (kind == LOCK) MPI_Win_unlock(target, window->win);
        if (kind == LOCK_ALL && serial % 2) MPI_Win_flush(target, window->win);
    }
    synchronise(plan, window, kind, 0);
    for (int i = 0; i < accesses; i++) compare("access of window", window->serial, data[i], wanted[i]);
    MPI_Barrier(plan->comm);
    MPI_Win_lock(MPI_LOCK_SHARED, plan->rank, 0, window->win);
    size_t bytes = (FIRST_PUT_PART + plan->size) * part * sizeof(int);
    CHECK(!memcmp(window->memory, window->model, bytes), "window %d after an epoch of kind %d", window->serial, kind);
    MPI_Win_unlock(plan->rank, window->win);
    MPI_Barrier(plan->comm);
}

static void window_life(Plan *plan) {
    Window window;
    window.part = 1 + draw_count(plan), window.serial = draw_serial(plan);
    int allocated = draw(plan, 2), count = (FIRST_PUT_PART + plan->size) * window.part;
    Array model = make_array(count, 0);
    MPI_Aint bytes = count * sizeof(int);
    fill(model, 0, window.part, window.serial + plan->rank);
    window.model = model.ints;
    if (allocated) MPI_Win_allocate(bytes, sizeof(int), MPI_INFO_NULL, plan->comm, &window.memory, &window.win);
    else MPI_Win_create(window.memory = malloc(bytes), bytes, sizeof(int), MPI_INFO_NULL, plan->comm, &window.win);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, plan->rank, 0, window.win);
    memcpy(window.memory, window.model, bytes);
    MPI_Win_unlock(plan->rank, window.win);
    MPI_Barrier(plan->comm);
    for (int left = 1 + draw(plan, 4); left > 0; left--) epoch(plan, &window);
    MPI_Win_free(&window.win);
    if (!allocated) free(window.memory);
    free(window.model);
}
