/* A launch's findings. Each host thread keeps its own, once for each site, and they are merged in an order
 * that does not depend on which thread ran which block. */
#ifndef JM_NPU_FINDINGS_H
#define JM_NPU_FINDINGS_H

#include "base/diag.h"

/* The cores of a block: the Cube core, then the Vector cores. */
enum { JM_CUBE_CORE, JM_FIRST_VECTOR_CORE, JM_BLOCK_CORES = 3 };

typedef struct jm_witness {
    int64_t turn; /* how many blocks started before this one */
    int64_t block;
    int core;
} jm_witness;

/* A zeroed one is empty and ready. */
typedef struct jm_findings {
    jumar_report report;
    struct jm_sighting *sightings; /* one for each finding of the report */
} jm_findings;

/* When the site has a finding of this kind and severity already, counts the witness and returns a diag with
 * no finding. Unless jm_seen_on says otherwise, a finding is seen on its witnesses. */
jm_diag jm_findings_add(jm_findings *findings, jm_witness witness, jm_severity severity, jm_kind kind,
                        const jm_loc *loc, const char *format, va_list args) JM_PRINTF(6, 0);
/* Copies out the findings up to the first fatal one. False when memory ran out, now or earlier. */
bool jm_findings_merge(jm_findings *const *parts, int count, jumar_report *report);
void jm_findings_clear(jm_findings *findings);

/* "the cube core", "vector core 1" */
const char *jm_core_label(int core);

#endif
