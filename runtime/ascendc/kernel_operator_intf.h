// Another name under which kernels include the API.
#include "kernel_operator.h"
