/* In mainline an index that is provably negative counts from the end, as in `x[-1 - i]`. One that only may be
 * negative does not. */
#include "ir/build.h"
#include "pass/pass.h"

static void wrap(void *context, jm_ref *ref)
{
    const jm_facts *facts = context;
    for (int d = 0; d < ref->buffer->rank; d++)
        if (jm_range_of(facts, ref->start[d]).most < 0 && !jm_is_const(ref->start[d], NULL))
            ref->start[d] = jm_add(facts->module, ref->start[d], ref->buffer->shape[d]);
}

void jm_pass_wrap_indices(jm_module *module, jm_kernel *kernel)
{
    if (module->dialect != JM_MAINLINE)
        return;
    jm_facts facts = jm_gather_facts(module, kernel);
    jm_rewrite_block(&(jm_rewriter){module, &facts, .ref = wrap}, &kernel->body);
}
