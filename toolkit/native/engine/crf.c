#include "crf.h"

#include <math.h>
#include <string.h>

static size_t cell(const Crf *crf, int from, int to) {
    return (size_t)from * (size_t)(crf->tags + 1) + (size_t)to;
}

static size_t doubles_of(const Crf *crf) {
    return (size_t)round_up(crf->tags, PANEL / 2);
}

Crf read_crf(Arrays *arrays, const char *name, int tags) {
    Crf crf = {.tags = tags, .edge = tags, .scores = read_array(arrays, name, FLOAT32, tags + 1, tags + 1).data};
    size_t cells = cell(&crf, tags, tags) + 1;
    crf.weights = NEW(arrays->arena, double, cells);
    for (size_t i = 0; i < cells; i++) {
        if (!(crf.scores[i] < INFINITY))
            fail(arrays->arena, "%s holds a score that is neither finite nor forbidden", name);
        crf.weights[i] = exp(crf.scores[i]);
    }
    size_t floats = (size_t)round_up(tags, PANEL);
    size_t doubles = doubles_of(&crf);
    crf.move_scores = ZEROS(arrays->arena, float, (size_t)tags *floats);
    crf.move_weights = ZEROS(arrays->arena, double, (size_t)tags *doubles);
    crf.reversed_weights = ZEROS(arrays->arena, double, (size_t)tags *doubles);
    for (int from = 0; from < tags; from++) {
        for (int to = 0; to < tags; to++) {
            crf.move_scores[(size_t)from * floats + (size_t)to] = crf.scores[cell(&crf, from, to)];
            crf.move_weights[(size_t)from * doubles + (size_t)to] = crf.weights[cell(&crf, from, to)];
            crf.reversed_weights[(size_t)to * doubles + (size_t)from] = crf.weights[cell(&crf, from, to)];
        }
    }
    return crf;
}

static int best_before(const Crf *crf, const float *best, int to) {
    int chosen = 0;
    float top = -INFINITY;
    for (int from = 0; from < crf->tags; from++) {
        float score = best[from] + crf->scores[cell(crf, from, to)];
        chosen = score > top ? from : chosen;
        top = score > top ? score : top;
    }
    return chosen;
}

int *viterbi(Work *work, const Crf *crf, Rows emissions) {
    Rows best = new_rows(work, emissions.count, crf->tags);
    for (int tag = 0; tag < crf->tags; tag++)
        best.data[tag] = emissions.data[tag] + crf->scores[cell(crf, crf->edge, tag)];
    for (int step = 1; step < emissions.count; step++) {
        work->kernels->max_plus(row_at(best, step - 1), crf->move_scores, row_at(best, step), crf->tags);
        work->kernels->add_scaled(row_at(best, step), row_at(emissions, step), 1, crf->tags);
    }
    // Back pointers are found on the way back, for the chosen tag alone.
    int *path = NEW(work->arena, int, emissions.count);
    int tag = crf->edge;
    for (int step = emissions.count - 1; step >= 0; step--)
        tag = path[step] = best_before(crf, row_at(best, step), tag);
    return path;
}

static double *at_step(const Crf *crf, double *values, int step) {
    return values + (size_t)step * doubles_of(crf);
}

// Leaves in `arriving` each tag's weight over its step's scale.
static void run_forward(Work *work, const Crf *crf, Rows weights, Lattice lattice) {
    for (int step = 0; step < weights.count; step++) {
        double *now = at_step(crf, lattice.forward, step);
        if (step)
            work->kernels->sum_product(at_step(crf, lattice.forward, step - 1), crf->move_weights, now, crf->tags);
        else
            memcpy(now, crf->weights + cell(crf, crf->edge, 0), (size_t)crf->tags * sizeof(double));
        double total = 0;
        for (int tag = 0; tag < crf->tags; tag++) {
            now[tag] *= row_at(weights, step)[tag];
            total += now[tag];
        }
        double share = 1 / total;
        for (int tag = 0; tag < crf->tags; tag++) {
            now[tag] *= share;
            at_step(crf, lattice.arriving, step)[tag] = row_at(weights, step)[tag] * share;
        }
    }
}

static void run_backward(Work *work, const Crf *crf, int steps, Lattice lattice) {
    double closing = 0;
    for (int tag = 0; tag < crf->tags; tag++)
        closing += at_step(crf, lattice.forward, steps - 1)[tag] * crf->weights[cell(crf, tag, crf->edge)];
    for (int tag = 0; tag < crf->tags; tag++)
        at_step(crf, lattice.backward, steps - 1)[tag] = crf->weights[cell(crf, tag, crf->edge)] / closing;

    double *worth = NEW(work->arena, double, crf->tags);
    for (int step = steps - 1; step > 0; step--) {
        for (int tag = 0; tag < crf->tags; tag++)
            worth[tag] = at_step(crf, lattice.arriving, step)[tag] * at_step(crf, lattice.backward, step)[tag];
        work->kernels->sum_product(worth, crf->reversed_weights, at_step(crf, lattice.backward, step - 1), crf->tags);
    }
}

Lattice forward_backward(Work *work, const Crf *crf, Rows emissions) {
    // Any factor that a step's tags share cancels, so a softmax serves as the exponential.
    Rows weights = new_rows(work, emissions.count, crf->tags);
    copy_rows(weights, emissions);
    softmax_rows(work, weights);
    size_t size = (size_t)emissions.count * doubles_of(crf);
    Lattice lattice = {
        .forward = NEW(work->arena, double, size),
        .backward = NEW(work->arena, double, size),
        .arriving = NEW(work->arena, double, size),
    };
    run_forward(work, crf, weights, lattice);
    run_backward(work, crf, emissions.count, lattice);
    return lattice;
}

double stretch_probability(const Crf *crf, Lattice lattice, const int *path, int first, int last) {
    double probability = at_step(crf, lattice.forward, first)[path[first]];
    for (int step = first + 1; step <= last; step++)
        probability *=
            crf->weights[cell(crf, path[step - 1], path[step])] * at_step(crf, lattice.arriving, step)[path[step]];
    probability *= at_step(crf, lattice.backward, last)[path[last]];
    return probability < 1 ? probability : 1;
}
