// Ascend C for Jumar's virtual NPU: see docs/ascend-c.md. A call that is not declared here is not built.
#ifndef JUMAR_KERNEL_OPERATOR_H
#define JUMAR_KERNEL_OPERATOR_H

#include "jumar/copies.h"
#include "jumar/core.h"
#include "jumar/cube.h"
#include "jumar/debug.h"
#include "jumar/elementwise.h"
#include "jumar/entry.h"
#include "jumar/guards.h"
#include "jumar/host.h"
#include "jumar/library.h"
#include "jumar/operators.h"
#include "jumar/queues.h"
#include "jumar/rearranging.h"
#include "jumar/reductions.h"
#include "jumar/softmax.h"
#include "jumar/sorting.h"
#include "jumar/sync.h"

#if __NPU_ARCH__ == 3510
#include "jumar/registers.h"
#endif

#endif
