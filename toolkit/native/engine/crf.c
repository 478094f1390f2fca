#include "crf.h"

#include <math.h>

static size_t cell(const Crf *crf, int from, int to) {
    return (size_t)from * (size_t)(crf->tags + 1) + (size_t)to;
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
    crf.moves = NEW(arrays->arena, Move, cells);
    crf.first_move_into = NEW(arrays->arena, int, tags + 1);
    int count = 0;
    for (int to = 0; to < tags; to++) {
        crf.first_move_into[to] = count;
        for (int from = 0; from < tags; from++)
            if (isfinite(crf.scores[cell(&crf, from, to)]))
                crf.moves[count++] =
                    (Move){from, to, crf.scores[cell(&crf, from, to)], crf.weights[cell(&crf, from, to)]};
    }
    crf.first_move_into[tags] = count;
    return crf;
}

static int best_before(const Crf *crf, const float *best, int to) {
    int chosen = 0;
    for (int from = 1; from < crf->tags; from++)
        if (best[from] + crf->scores[cell(crf, from, to)] > best[chosen] + crf->scores[cell(crf, chosen, to)])
            chosen = from;
    return chosen;
}

int *viterbi(Work *work, const Crf *crf, Rows emissions) {
    Rows best = new_rows(work, emissions.count, crf->tags);
    for (int tag = 0; tag < crf->tags; tag++)
        best.data[tag] = emissions.data[tag] + crf->scores[cell(crf, crf->edge, tag)];
    for (int step = 1; step < emissions.count; step++) {
        const float *previous = row_at(best, step - 1);
        for (int tag = 0; tag < crf->tags; tag++) {
            float top = -INFINITY;
            for (int i = crf->first_move_into[tag]; i < crf->first_move_into[tag + 1]; i++) {
                float score = previous[crf->moves[i].from] + crf->moves[i].score;
                top = score > top ? score : top;
            }
            row_at(best, step)[tag] = row_at(emissions, step)[tag] + top;
        }
    }
    // Back pointers are found on the way back, for the chosen tag alone.
    int *path = NEW(work->arena, int, emissions.count);
    int tag = crf->edge;
    for (int step = emissions.count - 1; step >= 0; step--)
        tag = path[step] = best_before(crf, row_at(best, step), tag);
    return path;
}

static double *at_step(const Crf *crf, double *values, int step) {
    return values + (size_t)step * (size_t)crf->tags;
}

// Leaves in `arriving` each tag's weight over its step's scale.
static void run_forward(const Crf *crf, Rows weights, Lattice lattice) {
    for (int step = 0; step < weights.count; step++) {
        double *now = at_step(crf, lattice.forward, step);
        double total = 0;
        for (int tag = 0; tag < crf->tags; tag++) {
            double reached = step ? 0 : crf->weights[cell(crf, crf->edge, tag)];
            for (int i = crf->first_move_into[tag]; step && i < crf->first_move_into[tag + 1]; i++)
                reached += (now - crf->tags)[crf->moves[i].from] * crf->moves[i].weight;
            now[tag] = reached * row_at(weights, step)[tag];
            total += now[tag];
        }
        double share = 1 / total;
        for (int tag = 0; tag < crf->tags; tag++) {
            now[tag] *= share;
            at_step(crf, lattice.arriving, step)[tag] = row_at(weights, step)[tag] * share;
        }
    }
}

static void run_backward(const Crf *crf, int steps, Lattice lattice) {
    double closing = 0;
    for (int tag = 0; tag < crf->tags; tag++)
        closing += at_step(crf, lattice.forward, steps - 1)[tag] * crf->weights[cell(crf, tag, crf->edge)];
    for (int tag = 0; tag < crf->tags; tag++)
        at_step(crf, lattice.backward, steps - 1)[tag] = crf->weights[cell(crf, tag, crf->edge)] / closing;

    for (int step = steps - 1; step > 0; step--) {
        double *earlier = at_step(crf, lattice.backward, step - 1);
        for (int tag = 0; tag < crf->tags; tag++) {
            double worth = at_step(crf, lattice.arriving, step)[tag] * at_step(crf, lattice.backward, step)[tag];
            for (int i = crf->first_move_into[tag]; i < crf->first_move_into[tag + 1]; i++)
                earlier[crf->moves[i].from] += crf->moves[i].weight * worth;
        }
    }
}

Lattice forward_backward(Work *work, const Crf *crf, Rows emissions) {
    // Any factor that a step's tags share cancels, so a softmax serves as the exponential.
    Rows weights = new_rows(work, emissions.count, crf->tags);
    copy_rows(weights, emissions);
    softmax_rows(work, weights);
    size_t size = (size_t)emissions.count * (size_t)crf->tags;
    Lattice lattice = {
        .forward = NEW(work->arena, double, size),
        .backward = ZEROS(work->arena, double, size),
        .arriving = NEW(work->arena, double, size),
    };
    run_forward(crf, weights, lattice);
    run_backward(crf, emissions.count, lattice);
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
