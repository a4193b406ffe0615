/* The switch is written by hand where it can be, because swapcontext makes a system call each time.
 * Defining JM_PORTABLE_COROUTINES selects swapcontext anyway. */
#include "base/coroutine.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#if !defined(JM_PORTABLE_COROUTINES) && defined(__LP64__) && \
    (defined(__x86_64__) || defined(__aarch64__)) && (defined(__ELF__) || defined(__APPLE__))
#define HAND_WRITTEN 1
#else
#define HAND_WRITTEN 0
#include <ucontext.h>
#endif

#ifdef __has_feature
#define HAS_FEATURE(name) __has_feature(name)
#else
#define HAS_FEATURE(name) 0
#endif
#if (defined(__SANITIZE_ADDRESS__) || HAS_FEATURE(address_sanitizer)) && \
    __has_include(<sanitizer/asan_interface.h>)
#define WITH_ASAN 1
#include <sanitizer/asan_interface.h>
#endif
#if defined(__SANITIZE_THREAD__) || HAS_FEATURE(thread_sanitizer)
#define WITH_TSAN 1
#include <sanitizer/tsan_interface.h>
#endif

enum { STACK_BYTES = 1 << 20, GUARD_BYTES = 64 << 10 };

/* One side of a switch. */
typedef struct side {
#if HAND_WRITTEN
    void *stack_pointer;
#else
    ucontext_t context;
#endif
    const void *stack; /* these three are for the sanitizers */
    size_t stack_bytes;
    void *fiber;
} side;

struct jm_coroutine {
    side inside, outside;
    uint8_t *mapping;
    void (*function)(void *); /* NULL once it has returned */
    void *argument;
};

static void run_functions(jm_coroutine *coroutine);

#if HAND_WRITTEN

/* Pushes the callee-saved registers, changes stacks and pops them. A new stack returns into
 * jm_enter_stack, which calls one saved register with another as its argument. */
void jm_switch_stacks(void **save, void *load);
void jm_enter_stack(void);

#ifdef __APPLE__
#define FUNCTION(name) ".p2align 4\n.private_extern _" #name "\n.globl _" #name "\n_" #name ":\n"
#define BEGIN_TEXT ".text\n"
#define END_TEXT ""
#else
#define FUNCTION(name) \
    ".p2align 4\n.globl " #name "\n.hidden " #name "\n.type " #name ", %function\n" #name ":\n"
#define BEGIN_TEXT ".pushsection .text\n"
#define END_TEXT ".popsection\n"
#endif

/* clang-format off */
#ifdef __x86_64__
enum { FRAME_WORDS = 7, ARGUMENT_WORD = 3, FUNCTION_WORD = 4, RETURN_WORD = 6 };
__asm__(BEGIN_TEXT
        FUNCTION(jm_switch_stacks)
        "pushq %rbp\n pushq %rbx\n pushq %r12\n pushq %r13\n pushq %r14\n pushq %r15\n"
        "movq %rsp, (%rdi)\n movq %rsi, %rsp\n"
        "popq %r15\n popq %r14\n popq %r13\n popq %r12\n popq %rbx\n popq %rbp\n"
        "ret\n"
        FUNCTION(jm_enter_stack)
        "movq %r12, %rdi\n callq *%rbx\n ud2\n"
        END_TEXT);
#else
enum { FRAME_WORDS = 20, ARGUMENT_WORD = 0, FUNCTION_WORD = 1, RETURN_WORD = 11 };
__asm__(BEGIN_TEXT
        FUNCTION(jm_switch_stacks)
        "hint #34\n" /* bti c */
        "sub sp, sp, #160\n"
        "stp x19, x20, [sp, #0]\n  stp x21, x22, [sp, #16]\n stp x23, x24, [sp, #32]\n"
        "stp x25, x26, [sp, #48]\n stp x27, x28, [sp, #64]\n stp x29, x30, [sp, #80]\n"
        "stp d8, d9, [sp, #96]\n   stp d10, d11, [sp, #112]\n"
        "stp d12, d13, [sp, #128]\n stp d14, d15, [sp, #144]\n"
        "mov x9, sp\n str x9, [x0]\n mov sp, x1\n"
        "ldp x19, x20, [sp, #0]\n  ldp x21, x22, [sp, #16]\n ldp x23, x24, [sp, #32]\n"
        "ldp x25, x26, [sp, #48]\n ldp x27, x28, [sp, #64]\n ldp x29, x30, [sp, #80]\n"
        "ldp d8, d9, [sp, #96]\n   ldp d10, d11, [sp, #112]\n"
        "ldp d12, d13, [sp, #128]\n ldp d14, d15, [sp, #144]\n"
        "add sp, sp, #160\n"
        "ret\n"
        FUNCTION(jm_enter_stack)
        "mov x0, x19\n blr x20\n brk #0\n"
        END_TEXT);
#endif
/* clang-format on */

static bool lay_first_frame(jm_coroutine *coroutine, uint8_t *stack)
{
    uintptr_t *frame = (uintptr_t *)(stack + STACK_BYTES - 64) - FRAME_WORDS;
    frame[ARGUMENT_WORD] = (uintptr_t)coroutine;
    frame[FUNCTION_WORD] = (uintptr_t)run_functions;
    frame[RETURN_WORD] = (uintptr_t)jm_enter_stack;
    coroutine->inside.stack_pointer = frame;
    return true;
}

#define SWITCH(from, to) jm_switch_stacks(&(from)->stack_pointer, (to)->stack_pointer)

#else

/* makecontext passes only ints. */
static void enter_context(unsigned high, unsigned low)
{
    run_functions((jm_coroutine *)(uintptr_t)((uint64_t)high << 32 | low));
}

static bool lay_first_frame(jm_coroutine *coroutine, uint8_t *stack)
{
    ucontext_t *context = &coroutine->inside.context;
    if (getcontext(context) != 0)
        return false;
    context->uc_stack.ss_sp = stack;
    context->uc_stack.ss_size = STACK_BYTES;
    uint64_t address = (uintptr_t)coroutine;
    makecontext(context, (void (*)(void))enter_context, 2, (unsigned)(address >> 32), (unsigned)address);
    return true;
}

#define SWITCH(from, to) swapcontext(&(from)->context, &(to)->context)

#endif

/* Returns when `to` switches back. */
static void switch_sides(side *from, side *to)
{
#ifdef WITH_TSAN
    from->fiber = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(to->fiber, 0);
#endif
#ifdef WITH_ASAN
    void *fake_stack;
    __sanitizer_start_switch_fiber(&fake_stack, to->stack, to->stack_bytes);
#endif
    SWITCH(from, to);
#ifdef WITH_ASAN
    __sanitizer_finish_switch_fiber(fake_stack, &to->stack, &to->stack_bytes);
#endif
}

/* Never returns, so that a stack is set up only once. */
static void run_functions(jm_coroutine *coroutine)
{
#ifdef WITH_ASAN
    __sanitizer_finish_switch_fiber(NULL, &coroutine->outside.stack, &coroutine->outside.stack_bytes);
#endif
    for (;;) {
        coroutine->function(coroutine->argument);
        coroutine->function = NULL;
        jm_coroutine_yield(coroutine);
    }
}

jm_coroutine *jm_coroutine_new(void)
{
    jm_coroutine *coroutine = calloc(1, sizeof *coroutine);
    if (!coroutine)
        return NULL;
    void *mapping =
        mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (mapping == MAP_FAILED) {
        free(coroutine);
        return NULL;
    }
    coroutine->mapping = mapping;
    coroutine->inside.stack = coroutine->mapping + GUARD_BYTES;
    coroutine->inside.stack_bytes = STACK_BYTES;
#ifdef WITH_TSAN
    coroutine->inside.fiber = __tsan_create_fiber(0);
#endif
    if (mprotect(mapping, GUARD_BYTES, PROT_NONE) != 0 ||
        !lay_first_frame(coroutine, coroutine->mapping + GUARD_BYTES)) {
        jm_coroutine_free(coroutine);
        return NULL;
    }
    return coroutine;
}

void jm_coroutine_free(jm_coroutine *coroutine)
{
    if (!coroutine)
        return;
#ifdef WITH_TSAN
    __tsan_destroy_fiber(coroutine->inside.fiber);
#endif
#ifdef WITH_ASAN
    __asan_unpoison_memory_region(coroutine->inside.stack, STACK_BYTES);
#endif
    munmap(coroutine->mapping, GUARD_BYTES + STACK_BYTES);
    free(coroutine);
}

void jm_coroutine_prepare(jm_coroutine *coroutine, void (*function)(void *), void *argument)
{
    coroutine->function = function;
    coroutine->argument = argument;
}

bool jm_coroutine_resume(jm_coroutine *coroutine)
{
    switch_sides(&coroutine->outside, &coroutine->inside);
    return coroutine->function != NULL;
}

void jm_coroutine_yield(jm_coroutine *coroutine)
{
    switch_sides(&coroutine->inside, &coroutine->outside);
}
