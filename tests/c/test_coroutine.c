/* Coroutines keep their registers and stacks across switches, threads and reuse. */
#include "base/coroutine.h"
#include "test.h"

#include <pthread.h>

enum { STEPS = 50 };

typedef struct counter {
    jm_coroutine *coroutine;
    double step, total;
    char text[16];
} counter;

/* Formatting a double needs an aligned stack. */
static void count(void *argument)
{
    counter *c = argument;
    double total = 0, step = c->step;
    for (int i = 0; i < STEPS; i++) {
        c->total = total += step;
        jm_coroutine_yield(c->coroutine);
    }
    snprintf(c->text, sizeof c->text, "%.1f", total);
}

static void *resume_once(void *coroutine)
{
    return jm_coroutine_resume(coroutine) ? coroutine : NULL;
}

int main(void)
{
    counter counters[2] = {{.coroutine = jm_coroutine_new()}, {.coroutine = jm_coroutine_new()}};
    for (int use = 1; use <= 2; use++) {
        for (int i = 0; i < 2; i++) {
            counters[i].step = use * (i + 0.5);
            jm_coroutine_prepare(counters[i].coroutine, count, &counters[i]);
        }
        for (int step = 1; step <= STEPS; step++) {
            pthread_t thread;
            void *resumed = NULL;
            CHECK(jm_coroutine_resume(counters[step % 2].coroutine));
            CHECK(pthread_create(&thread, NULL, resume_once, counters[1 - step % 2].coroutine) == 0 &&
                  pthread_join(thread, &resumed) == 0 && resumed);
            CHECK(counters[0].total == step * use * 0.5 && counters[1].total == step * use * 1.5);
        }
        CHECK(!jm_coroutine_resume(counters[0].coroutine) && !jm_coroutine_resume(counters[1].coroutine));
        CHECK(strcmp(counters[1].text, use == 1 ? "75.0" : "150.0") == 0);
    }
    jm_coroutine_free(counters[0].coroutine);
    jm_coroutine_free(counters[1].coroutine);
    return test_status();
}
