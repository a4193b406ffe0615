/* Gives each buffer of the Cube core the fractal layout of its memory. */
#include "pass/pass.h"

void jm_pass_assign_layouts(jm_module *module, jm_kernel *kernel)
{
    JM_EACH (item, kernel->buffers) {
        jm_buffer *buffer = *item;
        if (buffer->layout == JM_ROW_MAJOR && jm_is_on_chip(buffer->space))
            buffer->layout = module->chip->architecture->layout[buffer->space];
    }
}
