/* How passes read a region: as a matrix of rows, or as a run of consecutive elements. */
#ifndef JM_PASS_REGION_H
#define JM_PASS_REGION_H

#include "ir/linear.h"

bool jm_is_copy(const jm_stmt *stmt);

/* The dimension that a transfer takes its rows from: the last before the final one whose extent is not 1,
 * or else the one next to the final. -1 for a region of one dimension. */
int jm_row_dimension(const jm_ref *region);
/* The region as a window of those rows. Earlier dimensions only choose where it starts. */
jm_ref *jm_transfer_window(jm_module *module, const jm_ref *region);
/* The window of its last two dimensions. */
jm_ref *jm_matrix_window(jm_module *module, const jm_ref *ref);
/* One row of `count` elements from its start. */
jm_ref *jm_flat_window(jm_module *module, const jm_ref *ref, const jm_expr *count);

/* Whether its elements are consecutive. An element is. */
bool jm_is_contiguous(const jm_ref *ref);
/* A region as evenly spaced runs of consecutive elements; NULL when one spacing cannot describe it. */
jm_ref *jm_strided_window(jm_module *module, const jm_ref *region);

/* Whether any of its indices uses `var`, or with NULL the Vector core's id, directly or through lets. */
bool jm_ref_depends_on(const jm_facts *facts, const jm_ref *ref, const jm_var *var);

#endif
