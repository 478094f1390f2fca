// A linear-chain CRF's best path and marginals, as in toolkit.decoding.viterbi.
#pragma once

#include "arrays.h"

// `edge` is the tag before and after a text.
typedef struct {
    int tags, edge;
    const float *scores; // (tags + 1, tags + 1), from row to column, and -inf where forbidden
    double *weights;     // the same, exponentiated
    // Between real tags, with rows as the kernels want them. The last is from column to row.
    float *move_scores;
    double *move_weights, *reversed_weights;
} Crf;

// The forward-backward pass as scaled products, each (steps, tags). `forward * backward` is a tag's marginal, and
// `arriving` is what a step into a tag is worth.
typedef struct {
    double *forward, *backward, *arriving;
} Lattice;

Crf read_crf(Arrays *arrays, const char *name, int tags);
// The best tags. `emissions` has a row for each step, and at least one.
int *viterbi(Work *work, const Crf *crf, Rows emissions);
Lattice forward_backward(Work *work, const Crf *crf, Rows emissions);
// The probability that all positions from `first` to `last` have the tags of `path`.
double stretch_probability(const Crf *crf, Lattice lattice, const int *path, int first, int last);
