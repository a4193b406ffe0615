// Kernels include this for the tiling structs of the high-level calls, such as Matmul, which are not built.
#include <cstdint>
