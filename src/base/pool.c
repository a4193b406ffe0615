#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for sched_getaffinity */

#include "base/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

enum { SHELF_SLOTS = 128, WORKER_STACK_BYTES = 8 << 20 };

static struct {
    pthread_mutex_t lock;
    pthread_cond_t job_offered, helper_left;
    jm_job *jobs; /* those that still want helpers */
    int workers;
    void *shelves[JM_SHELF_COUNT][SHELF_SLOTS];
    int kept[JM_SHELF_COUNT];
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER,
          .job_offered = PTHREAD_COND_INITIALIZER,
          .helper_left = PTHREAD_COND_INITIALIZER};

static void hold_for_fork(void)
{
    pthread_mutex_lock(&pool.lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&pool.lock);
}

/* The child has none of the threads that waited on the conditions, or that owned the jobs. */
static void restart_in_child(void)
{
    pthread_cond_init(&pool.job_offered, NULL);
    pthread_cond_init(&pool.helper_left, NULL);
    pool.jobs = NULL;
    pool.workers = 0;
    unlock();
}

static void watch_forks(void)
{
    pthread_atfork(hold_for_fork, unlock, restart_in_child);
}

static void lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&pool.lock);
}

static void *serve(void *unused)
{
    (void)unused;
    lock();
    for (;;) {
        while (!pool.jobs)
            pthread_cond_wait(&pool.job_offered, &pool.lock);
        jm_job *job = pool.jobs;
        int helper = ++job->joined;
        job->active++;
        if (job->joined == job->wanted)
            pool.jobs = job->next;
        unlock();
        job->work(job->context, helper);
        lock();
        if (--job->active == 0)
            pthread_cond_broadcast(&pool.helper_left);
    }
    return NULL;
}

/* Workers block the signals that come from outside, so that those reach the program's own threads. */
static bool start_worker(void)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);

    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, &attributes, serve, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

void jm_pool_offer(jm_job *job, int helpers)
{
    if (helpers <= 0)
        return;
    lock();
    job->wanted = (int)jm_min(helpers, JM_MAX_THREADS - 1);
    while (pool.workers < job->wanted && start_worker())
        pool.workers++;
    jm_job **last = &pool.jobs;
    while (*last)
        last = &(*last)->next;
    *last = job;
    for (int i = 0; i < job->wanted; i++)
        pthread_cond_signal(&pool.job_offered);
    unlock();
}

static struct timespec deadline_after(int milliseconds)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t nanoseconds = now.tv_nsec + milliseconds * INT64_C(1000000);
    return (struct timespec){now.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

bool jm_pool_withdraw(jm_job *job, int timeout_ms)
{
    if (!job->wanted)
        return true;
    struct timespec deadline = deadline_after(timeout_ms);
    lock();
    for (jm_job **link = &pool.jobs; *link; link = &(*link)->next) {
        if (*link == job) {
            *link = job->next;
            break;
        }
    }
    int error = 0;
    while (job->active && !error)
        error = pthread_cond_timedwait(&pool.helper_left, &pool.lock, &deadline);
    bool is_finished = job->active == 0;
    unlock();
    return is_finished;
}

int jm_cpu_count(void)
{
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return CPU_COUNT(&allowed);
#endif
    return (int)jm_max(1, sysconf(_SC_NPROCESSORS_ONLN));
}

void *jm_pool_take(jm_shelf shelf)
{
    lock();
    void *object = pool.kept[shelf] ? pool.shelves[shelf][--pool.kept[shelf]] : NULL;
    unlock();
    return object;
}

bool jm_pool_keep(jm_shelf shelf, void *object)
{
    lock();
    bool has_room = pool.kept[shelf] < SHELF_SLOTS;
    if (has_room)
        pool.shelves[shelf][pool.kept[shelf]++] = object;
    unlock();
    return has_room;
}
