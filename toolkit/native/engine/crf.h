// A linear-chain CRF's best path and marginals, as in toolkit.decoding.viterbi.
#pragma once

#include "arrays.h"

// An allowed step from one tag to the next.
typedef struct {
    int from, to;
    float score;
    double weight; // exp(score)
} Move;

// Most steps are forbidden, so the allowed ones are listed. `edge` is the tag before and after a text.
typedef struct {
    int tags, edge;
    const float *scores; // (tags + 1, tags + 1), from row to column, and -inf where forbidden
    double *weights;     // the same, exponentiated
    Move *moves;         // between real tags, in the order of `to`
    int *first_move_into;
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
