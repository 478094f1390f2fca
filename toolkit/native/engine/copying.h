// A copy that has begun a name or a number may only go on with it, as in toolkit.decoding.copying.
#pragma once

#include "hypotheses.h"

// One source's names and numbers.
typedef struct {
    const int32_t *source;
    const int32_t *remaining; // at each place, the pieces left of a name, counting this one, or else 0
    int length;
    float sure; // the probability that a written piece needs to change a word that is being copied
} Copies;

// `copying` is the probability of copying each place.
void restrict_to_copies(const Copies *copies, const Spelling *spelling, const Hypothesis *hypothesis,
                        const float *copying, Candidates *candidates);
// Sets the state of a new hypothesis. Its last piece had this `probability` before any rule.
void advance_copies(Arena *arena, const Copies *copies, const float *copying, float probability, Hypothesis *child);
