/* Random kernels, judged twice over: by a naive graph of which step comes before which, and by the schedules.
 * The checker must find a race exactly when the graph has one, and a kernel with none must give the same
 * bits under every schedule. */
#include "chip/chip.h"
#include "launching.h"

enum { MOST_STEPS = 200, CELLS = 48, CELL = 8, KERNELS = 600 };

/* What a step touches, a bit for each cell of 8 elements in `a` and in OUT. */
typedef struct step {
    jm_pipe pipe;
    bool is_wait;
    uint64_t reads[2], writes[2];
    bool after_start[MOST_STEPS]; /* the steps that are finished when this one starts */
} step;

typedef struct program {
    jm_text text;
    bool has_vendor_sync;
    int count;
    step steps[MOST_STEPS];
} program;

static int pick(int count)
{
    static uint64_t state = 7;
    return next_random(&state, count);
}

static void comes_after(step *later, const program *p, int earlier, bool its_end)
{
    later->after_start[earlier] |= its_end;
    for (int i = 0; i < earlier; i++)
        later->after_start[i] |= p->steps[earlier].after_start[i];
}

/* A step starts after the earlier ones of its pipe have started, and after the scalar unit has issued it. */
static step *add_step(program *p, jm_pipe pipe, bool drains)
{
    step *s = &p->steps[p->count];
    *s = (step){.pipe = pipe};
    for (int i = 0; i < p->count; i++) {
        const step *earlier = &p->steps[i];
        if (earlier->pipe == pipe &&
            (drains || earlier->is_wait || (pipe == JM_PIPE_V && p->has_vendor_sync)))
            comes_after(s, p, i, true);
        if (earlier->pipe == JM_PIPE_S)
            comes_after(s, p, i, true);
    }
    p->count++;
    return s;
}

static uint64_t put_window(program *p, const char *name, int rows, int cells, int limit)
{
    int pitch = cells + pick(3), first = pick(limit - (rows - 1) * pitch - cells + 1);
    uint64_t bits = 0;
    for (int row = 0; row < rows; row++)
        bits |= ((UINT64_C(1) << cells) - 1) << (first + row * pitch);
    jm_text_printf(&p->text, "%%%s[%d]{%d, %d, %d}", name, first * CELL, rows, cells * CELL, pitch * CELL);
    return bits;
}

static void add_work(program *p)
{
    int rows = 1 + pick(3), cells = 1 + pick(2), choice = pick(3);
    step *s = add_step(p, (const jm_pipe[]){JM_PIPE_MTE2, JM_PIPE_V, JM_PIPE_MTE3}[choice], false);
    jm_text_put(&p->text, (const char *const[]){"load ", "add ", "store "}[choice]);
    s->writes[choice == 2] = put_window(p, choice == 2 ? "OUT" : "a", rows, cells, choice == 2 ? CELLS : 32);
    jm_text_put(&p->text, ", ");
    s->reads[choice == 0] = put_window(p, choice == 0 ? "OUT" : "a", rows, cells, choice == 0 ? CELLS : 32);
    jm_text_printf(&p->text, choice == 0 ? "\n" : choice == 1 ? ", %d.5\n" : ", replace\n", p->count);
}

static jm_pipe any_pipe(void)
{
    return (const jm_pipe[]){JM_PIPE_MTE2, JM_PIPE_V, JM_PIPE_MTE3}[pick(3)];
}

static void add_barrier(program *p, jm_pipe pipe)
{
    jm_text_printf(&p->text, "barrier %s\n", jm_pipe_texts[pipe]);
    step *s = add_step(p, pipe == JM_PIPE_ALL ? JM_PIPE_S : pipe, true);
    s->is_wait = true;
    for (int i = 0; pipe == JM_PIPE_ALL && i < p->count - 1; i++)
        comes_after(s, p, i, true);
}

/* Work may stand between the set and its wait. */
static void add_flag(program *p)
{
    jm_pipe from = any_pipe(), to = pick(8) ? any_pipe() : JM_PIPE_S;
    if (from == to)
        return;
    jm_text_printf(&p->text, "set_flag %s, %s, 0\n", jm_pipe_texts[from], jm_pipe_texts[to]);
    int set = (int)(add_step(p, from, true) - p->steps);
    if (pick(4) == 0)
        add_work(p);
    jm_text_printf(&p->text, "wait_flag %s, %s, 0\n", jm_pipe_texts[from], jm_pipe_texts[to]);
    step *wait = add_step(p, to, false);
    wait->is_wait = true;
    comes_after(wait, p, set, true);
}

static void generate(program *p)
{
    jm_text_put(&p->text, "vector {\nload %a[0]{1, 256, 0}, %A[0]{1, 256, 0}\nbarrier all\n");
    for (int work = 2 + pick(8), syncs = 2 + pick(16); work > 0 && p->count < MOST_STEPS - 40; work--) {
        add_work(p);
        for (int i = pick(syncs + 1); i > 0; i--) {
            if (pick(3))
                add_flag(p);
            else
                add_barrier(p, pick(2) ? any_pipe() : JM_PIPE_ALL);
        }
    }
    jm_text_put(&p->text, "barrier all\nstore %B[0]{1, 256, 0}, %a[0]{1, 256, 0}, replace\n}");
}

static bool has_race(const program *p)
{
    for (const step *later = p->steps; later < p->steps + p->count; later++)
        for (const step *earlier = p->steps; earlier < later; earlier++)
            for (int memory = 0; memory < 2 && !later->after_start[earlier - p->steps]; memory++)
                if (later->writes[memory] & (earlier->reads[memory] | earlier->writes[memory]) ||
                    later->reads[memory] & earlier->writes[memory])
                    return true;
    return false;
}

int main(void)
{
    static program p;
    static outcome plain, other;
    int racy = 0, exposed = 0;
    for (int trial = 0; trial < KERNELS; trial++) {
        p.count = 0;
        p.has_vendor_sync = trial % 3 != 0;
        generate(&p);
        jumar_program *compiled =
            compile_kernel((kernel){p.text.bytes, p.has_vendor_sync ? NULL : "chip(\"a2\") no_vendor_sync",
                                    "grid(1) cubes(0) vectors(1)", false});
        launch_into(&plain, compiled, false, (jumar_launch_options){0});
        bool races = has_race(&p), differs = false;
        CHECK_THAT(races == (jumar_report_count(plain.report) > 0), "%s in\n%s", summary(&plain),
                   p.text.bytes);
        for (uint64_t seed = 0; seed < 5; seed++) {
            launch_into(&other, compiled, false,
                        (jumar_launch_options){.schedule = seed ? JUMAR_SCHEDULE_RANDOM : JUMAR_SCHEDULE_LAZY,
                                               .seed = seed});
            differs |=
                memcmp((const void *)plain.tensors, (const void *)other.tensors, sizeof plain.tensors) != 0;
            CHECK_THAT(races == (jumar_report_count(other.report) > 0), "seed %d: %s in\n%s", (int)seed,
                       summary(&other), p.text.bytes);
        }
        CHECK_THAT(races || !differs, "in\n%s", p.text.bytes);
        racy += races;
        exposed += differs;
        jumar_program_free(compiled);
        jm_text_free(&p.text);
    }
    CHECK_THAT(racy > KERNELS / 5 && racy < KERNELS * 4 / 5 && exposed > racy / 2, "%d racy, %d exposed",
               racy, exposed);
    return test_status();
}
