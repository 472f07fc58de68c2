/* A random, valid MPI program that checks all that it receives. The arguments are the seed, the number of steps, and
 * the longest time in milliseconds that a rank may keep the others waiting. */
#include "plan.h"

#include "collectives.h"
#include "messages.h"
#include "windows.h"
#include <pthread.h>

enum { MAX_DEPTH = 3, MAX_THREADS = 3 };

static int steps, longest_pause;

static void run_steps(MPI_Comm comm, uint64_t seed, int depth, int count);

/* Runs some steps on a new communicator. The parts of a split each get a program of their own. */
static void descend(Plan *plan) {
    MPI_Comm child;
    MPI_Request request;
    int how = draw(plan, 3), seed = draw_serial(plan), colours = 1 + draw(plan, 3), colour = 0, key = 0;
    for (int i = 0; i < plan->size; i++) {
        int its_colour = draw(plan, colours), its_key = draw(plan, 4);
        if (i == plan->rank && how == 0) colour = its_colour, key = its_key;
    }
    if (how == 0) MPI_Comm_split(plan->comm, colour, key, &child);
    if (how == 1) MPI_Comm_dup(plan->comm, &child);
    if (how == 2) MPI_Comm_idup(plan->comm, &child, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    run_steps(child, seed + colour, plan->depth + 1, draw(plan, 8));
    MPI_Comm_free(&child);
}

/* Needs every rank of the job. */
static void in_a_session(uint64_t seed, int count) {
    MPI_Session session;
    MPI_Info hints;
    MPI_Group group;
    MPI_Comm comm;
    char tag[40];
    snprintf(tag, sizeof tag, "random %llx", (unsigned long long)seed);
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "thread_level", "MPI_THREAD_MULTIPLE");
    MPI_Session_init(seed % 2 ? hints : MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    run_steps(comm, seed, 1, count);
    MPI_Comm_free(&comm), MPI_Group_free(&group), MPI_Info_free(&hints);
    MPI_Session_finalize(&session);
}

static void run_steps(MPI_Comm comm, uint64_t seed, int depth, int count) {
    Plan plan = {comm, .depth = depth, .bits = seed};
    MPI_Comm_rank(comm, &plan.rank);
    MPI_Comm_size(comm, &plan.size);
    while (count-- > 0) {
        int kind = draw(&plan, 20), sleeper = draw(&plan, plan.size), pause = longest_pause >> draw(&plan, 10);
        if (kind < 3) blocking_messages(&plan);
        else if (kind < 8) message_burst(&plan);
        else if (kind < 14) some_collectives(&plan);
        else if (kind < 16) window_life(&plan);
        else if (kind < 18 && depth < MAX_DEPTH) descend(&plan);
        else if (kind == 18 && depth == 0) in_a_session(plan.bits | 1, sleeper + 2);
        else if (sleeper == plan.rank) usleep(1000 * pause);
    }
    finish_collectives(&plan, 0);
}

typedef struct {
    pthread_t thread;
    MPI_Comm comm;
    uint64_t seed;
} Worker;

static void *work(void *worker) {
    run_steps(((Worker *)worker)->comm, ((Worker *)worker)->seed, 0, steps);
    return NULL;
}

static void make_types(void) {
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced_int);
    MPI_Type_commit(&spaced_int);
}

int main(int argc, char **argv) {
    Worker workers[MAX_THREADS];
    Plan top = {.bits = strtoull(argv[1], NULL, 10)};
    int threads = 1 + top.bits % MAX_THREADS;
    steps = atoi(argv[2]) / threads, longest_pause = atoi(argv[3]);
    /* Before the world, so that MPI closes and opens again in between. */
    for (int left = draw(&top, 3); left > 0; left--) {
        MPI_Session session;
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        make_types();
        in_a_session(draw_serial(&top), 3);
        MPI_Type_free(&spaced_int);
        MPI_Session_finalize(&session);
    }
    start_at(threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    if (size > MAX_RANKS) NOTE("at most %d ranks can take part", MAX_RANKS), MPI_Abort(WORLD, 2);
    make_types();
    for (int i = 0; i < threads; i++) MPI_Comm_dup(WORLD, &workers[i].comm), workers[i].seed = draw_serial(&top);
    for (int i = 1; i < threads; i++) pthread_create(&workers[i].thread, NULL, work, &workers[i]);
    work(&workers[0]);
    for (int i = 1; i < threads; i++) pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < threads; i++) MPI_Comm_free(&workers[i].comm);
    MPI_Type_free(&spaced_int);
    return finish();
}
