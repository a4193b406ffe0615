// Turns two faults that would end the process into findings. The compiler calls these when it is asked to
// check for undefined behaviour, and each is given a record that starts with the source position.
#if defined(JUMAR_GUARDS) && !defined(JUMAR_AC_GUARDS_H)
#define JUMAR_AC_GUARDS_H

#include "debug.h"

extern "C" __attribute__((weak)) void __ubsan_handle_divrem_overflow(void *record, void *, void *)
{
    jumar::ac::fail(*static_cast<const jumar_ac_site *>(record), "this divides by zero");
}

extern "C" __attribute__((weak)) void __ubsan_handle_missing_return(void *record)
{
    jumar::ac::fail(*static_cast<const jumar_ac_site *>(record),
                    "this function ends without returning its value");
}

#endif
