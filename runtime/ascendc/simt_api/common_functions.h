// Where the vendor declares asc_vf_call.
#include "../jumar/functions.h"
