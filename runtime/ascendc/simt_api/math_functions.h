// The functions of a SIMT thread. Macros put them in the place of the C library's, whose bits differ from
// the VM's and from host to host.
#ifndef JUMAR_AC_MATH_FUNCTIONS_H
#define JUMAR_AC_MATH_FUNCTIONS_H

#include "../jumar/functions.h"

#include <cmath>

#define JUMAR_FUNCTION(name, text)                                                           \
    template <class... Numbers> float jumar_##name(Numbers... numbers)                       \
    {                                                                                        \
        static const int map = jumar_ac_find_fn(text);                                       \
        const float values[3] = {static_cast<float>(numbers)...};                            \
        const void *const sources[] = {&values[0], &values[1], &values[2]};                  \
        float result;                                                                        \
        jumar_ac_apply(jumar::ac::running_function, map, JUMAR_AC_F32, &result, sources, 1); \
        return result;                                                                       \
    }
JUMAR_FUNCTION(cosf, "cos")
JUMAR_FUNCTION(erff, "erf")
JUMAR_FUNCTION(exp2f, "exp2")
JUMAR_FUNCTION(expf, "exp")
JUMAR_FUNCTION(log2f, "log2")
JUMAR_FUNCTION(logf, "ln")
JUMAR_FUNCTION(powf, "pow")
JUMAR_FUNCTION(rsqrtf, "rsqrt")
JUMAR_FUNCTION(sinf, "sin")
JUMAR_FUNCTION(tanhf, "tanh")
#undef JUMAR_FUNCTION

#define cosf jumar_cosf
#define erff jumar_erff
#define exp2f jumar_exp2f
#define expf jumar_expf
#define log2f jumar_log2f
#define logf jumar_logf
#define powf jumar_powf
#define rsqrtf jumar_rsqrtf
#define sinf jumar_sinf
#define tanhf jumar_tanhf

#endif
