// What a single-file program includes in its CPU build.
#include "acl/acl.h"
#include "tikicpulib.h"
