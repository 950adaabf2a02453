#include "base/budget.h"

#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* A background job, which holds 70 bytes and works on until it is refused one more. */
static void *work_until_refused(void *background)
{
    while (budget_claim(background, 1)) {
        budget_give(background, 1);
        sched_yield();
    }
    budget_give(background, 70);
    return NULL;
}

static void a_yielding_share_gives_way(void **state)
{
    (void)state;
    struct budget queries = {.limit = 100}, background = {100, .parent = &queries};
    struct budget query = {100, .parent = &queries};
    queries.yielding = &background;
    assert_true(budget_claim(&background, 70));
    assert_false(budget_claim(&background, 31));
    assert_false(budget_take(&query, 60));

    pthread_t job;
    assert_int_equal(pthread_create(&job, NULL, work_until_refused, &background), 0);
    assert_true(budget_claim(&query, 60));
    pthread_join(job, NULL);

    assert_int_equal(queries.used, 60);
    assert_false(budget_claim(&queries, 41));
    assert_true(budget_claim(&background, 40));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_yielding_share_gives_way)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
