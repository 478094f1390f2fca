#include "copying.h"

#include <math.h>

static const double LEAST_TOTAL = 1e-4;

// Whether the hypothesis's last pieces spell a name from its start up to just before this place.
static bool is_next(const Copies *copies, const Hypothesis *hypothesis, int place) {
    return place && hypothesis->matched && hypothesis->matched[place - 1] && copies->remaining[place - 1] > 1;
}

static bool goes_on(const Copies *copies, const Hypothesis *hypothesis, int32_t piece) {
    for (int place = 0; place < copies->length; place++)
        if (copies->source[place] == piece && is_next(copies, hypothesis, place))
            return true;
    return false;
}

static bool is_whole(const Copies *copies, const Hypothesis *hypothesis) {
    for (int place = 0; place < copies->length; place++)
        if (hypothesis->matched[place] && copies->remaining[place] == 1)
            return true;
    return false;
}

// Whether a piece that comes next has this value of the kinds in `mask`.
static bool next_is(const Copies *copies, const Spelling *spelling, const Hypothesis *hypothesis, int mask, int value) {
    for (int place = 0; place < copies->length; place++)
        if (is_next(copies, hypothesis, place) && (spelling->kinds[copies->source[place]] & mask) == value)
            return true;
    return false;
}

static float copied_share(const Copies *copies, const float *copying, int32_t piece) {
    float share = 0;
    for (int place = 0; place < copies->length; place++)
        share += copies->source[place] == piece ? copying[place] : 0;
    return share;
}

// Where no candidate goes on with the name, the last one makes room for the piece that does.
static void keep_the_way_open(const Copies *copies, const Hypothesis *hypothesis, const float *copying,
                              Candidates *candidates) {
    for (int i = 0; i < candidates->count; i++)
        if (goes_on(copies, hypothesis, candidates->pieces[i].piece))
            return;
    int best = 0;
    for (int place = 1; place < copies->length; place++)
        if (is_next(copies, hypothesis, place) && (!best || copying[place] > copying[best]))
            best = place;
    candidates->pieces[candidates->count - 1] = (Candidate){copies->source[best], logf(copying[best] + 1e-30f)};
}

void restrict_to_copies(const Copies *copies, const Spelling *spelling, const Hypothesis *hypothesis,
                        const float *copying, Candidates *candidates) {
    if (!hypothesis->bound)
        return;
    bool whole = is_whole(copies, hypothesis);
    if (!whole)
        keep_the_way_open(copies, hypothesis, copying, candidates);

    // The word may end only once it is whole, and change only by a piece that the model is sure of.
    // Inside a number, only digits can do that. Where a separator comes next, any likely way to go on is open.
    bool in_number = !whole && next_is(copies, spelling, hypothesis, NUMERIC, NUMERIC);
    bool at_separator = next_is(copies, spelling, hypothesis, NUMERIC | CONTINUES_WORD, NUMERIC);
    double kept = 0;
    double barred = 0;
    for (int i = 0; i < candidates->count; i++) {
        Candidate *candidate = &candidates->pieces[i];
        double probability = exp(candidate->score);
        bool is_sure = probability - copied_share(copies, copying, candidate->piece) >= copies->sure;
        bool continues = spelling->kinds[candidate->piece] & CONTINUES_WORD;
        bool is_numeric = spelling->kinds[candidate->piece] & NUMERIC;
        bool may_leave = (continues ? is_sure : whole) && (is_numeric || !in_number);
        bool separates = at_separator && is_numeric && probability >= copies->sure;
        if (goes_on(copies, hypothesis, candidate->piece) || may_leave || separates) {
            kept += probability;
        } else {
            barred += probability;
            candidate->score = -INFINITY;
        }
    }

    // A hypothesis that loses its first choice is renormalized, or the search would rather drop the name.
    double total = whole ? fmax(1 - barred, LEAST_TOTAL) : kept;
    double shift = candidates->pieces[0].score > -INFINITY ? 0 : -log(total);
    for (int i = 0; i < candidates->count; i++)
        candidates->pieces[i].score = (float)(candidates->pieces[i].score + shift);
    candidates->ending = whole ? (float)(candidates->ending + shift) : -INFINITY;
}

void advance_copies(Arena *arena, const Copies *copies, const float *copying, float probability, Hypothesis *child) {
    bool went_on = false;
    for (int place = 0; place < copies->length; place++) {
        bool next = is_next(copies, child->parent, place);
        bool starts = copies->remaining[place] && !(place && copies->remaining[place - 1] > 1);
        if (copies->source[place] != child->piece || !(next || starts))
            continue;
        if (!child->matched)
            child->matched = ZEROS(arena, bool, copies->length);
        child->matched[place] = true;
        went_on = went_on || next;
    }
    bool was_copied = copied_share(copies, copying, child->piece) > probability / 2;
    child->bound = child->matched && (was_copied || (child->parent->bound && went_on));
}
