#include "beam.h"

#include <math.h>
#include <stdlib.h>

enum { SPARE_CANDIDATES = 6, LAST_RESORT = -1000, ENDS = -1 };
// The hypotheses that step together, and those whose rows over the vocabulary are held at once.
enum { BATCH_ROWS = 120, OUTPUT_ROWS = 30 };

// One source's search.
typedef struct {
    const Memory *memory;
    Copies copies;
    bool is_constrained;
    int limit;
    Bounds bounds;
    int live; // its hypotheses are this many of the batch's rows
    Finished **finished;
    int finished_count;
    double likeliest_finished;
} Search;

// The live hypotheses of several searches, each search's side by side.
typedef struct {
    Stepping stepping;
    const Hypothesis **hypotheses;
    Search **searches;
} Beams;

typedef struct {
    Work *work;
    const Generator *generator;
    const SearchSettings *settings;
    Arena *results;
} Searcher;

// What one row may do next.
typedef struct {
    Candidates allowed;
    Candidate *raw; // before any rule
} Options;

// A row's going on with one of its candidates, or its end.
typedef struct {
    double score;
    int row, column;
} Move;

static Options options_among(Searcher searcher, const Search *search, const Hypothesis *hypothesis, Mixture mixture,
                             int count) {
    const Shortlist *shortlist = &searcher.generator->shortlist;
    const Rules *rules = &searcher.settings->rules;
    Candidate *raw = NEW(searcher.work->arena, Candidate, 2 * count);
    Candidates allowed = {raw + count, count, ending_score(shortlist, mixture)};
    best_pieces(searcher.work, shortlist, mixture, raw, count);
    for (int i = 0; i < count; i++)
        allowed.pieces[i] = raw[i];
    restrict_to_copies(&search->copies, &rules->spelling, hypothesis, mixture.copying, &allowed);
    apply_rules(rules, search->bounds, hypothesis, &allowed);
    return (Options){allowed, raw};
}

static bool is_stuck(Candidates candidates) {
    for (int i = 0; i < candidates.count; i++)
        if (candidates.pieces[i].score > -INFINITY)
            return false;
    return candidates.ending == -INFINITY;
}

static Options options_of(Searcher searcher, const Search *search, const Hypothesis *hypothesis, Mixture mixture) {
    int all = searcher.generator->shortlist.output.outputs;
    int usual = at_most(searcher.settings->width + SPARE_CANDIDATES, all);
    Options options = options_among(searcher, search, hypothesis, mixture, usual);
    if (is_stuck(options.allowed))
        options = options_among(searcher, search, hypothesis, mixture, all);
    // Whatever the rules say, a source must get an output. One that breaks them comes last.
    if (hypothesis->length >= search->limit) {
        options.allowed.count = 0;
        options.allowed.ending = fmaxf(options.allowed.ending, LAST_RESORT);
    }
    return options;
}

static Options *expand(Searcher searcher, Beams beams, Stepped stepped) {
    const Shortlist *shortlist = &searcher.generator->shortlist;
    int count = stepped.hidden.count;
    Options *options = NEW(searcher.work->arena, Options, count);
    Rows written = new_rows(searcher.work, at_most(count, OUTPUT_ROWS), shortlist->vocabulary);
    for (int row = 0; row < count; row++) {
        if (row % OUTPUT_ROWS == 0)
            write_probabilities(searcher.work, shortlist,
                                some_rows(stepped.hidden, row, at_most(count - row, OUTPUT_ROWS)), written);
        Mixture mixture =
            mixture_of(searcher.generator, beams.stepping, stepped, row, row_at(written, row % OUTPUT_ROWS));
        options[row] = options_of(searcher, beams.searches[row], beams.hypotheses[row], mixture);
    }
    return options;
}

// The best first. Among equals, ends come first, and then the earlier row and candidate.
static int better_first(const void *first, const void *second) {
    const Move *a = first;
    const Move *b = second;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    if ((a->column == ENDS) != (b->column == ENDS))
        return a->column == ENDS ? -1 : 1;
    return a->row != b->row ? a->row - b->row : a->column - b->column;
}

// The allowed moves of the search whose rows begin at `first`, the best first. Returns how many.
static int ranked_moves(Searcher searcher, Beams beams, const Options *options, int first, Move **ranked) {
    const Search *search = beams.searches[first];
    size_t room = 0;
    for (int row = first; row < first + search->live; row++)
        room += (size_t)options[row].allowed.count + 1;
    if (room > MOST_ROWS)
        fail(searcher.work->arena, "the beam is too wide for this vocabulary");
    Move *moves = *ranked = NEW(searcher.work->arena, Move, room);
    int count = 0;
    for (int row = first; row < first + search->live; row++) {
        Candidates allowed = options[row].allowed;
        for (int column = ENDS; column < allowed.count; column++) {
            double score =
                beams.hypotheses[row]->score + (column == ENDS ? allowed.ending : allowed.pieces[column].score);
            if (score > -INFINITY)
                moves[count++] = (Move){score, row, column};
        }
    }
    qsort(moves, (size_t)count, sizeof(Move), better_first);
    if (count && searcher.settings->prune > 0) {
        double floor = fmax(moves[0].score, search->likeliest_finished) - searcher.settings->prune;
        while (count && moves[count - 1].score < floor)
            count--;
    }
    return count;
}

// With this step's: the decoder's attention as far as it writes, and the pointer's as far as it copies.
static const float *attended_after(Searcher searcher, const Hypothesis *hypothesis, Stepped stepped, int row,
                                   int length) {
    const float *attention = row_at(stepped.attention, row);
    const float *copying = row_at(stepped.copying, row);
    float *attended = NEW(searcher.results, float, length);
    for (int place = 0; place < length; place++) {
        float earlier = hypothesis->attended ? hypothesis->attended[place] : 0;
        attended[place] = earlier + attention[place] * stepped.write_gates[row] + copying[place];
    }
    return attended;
}

static double uncovered_share(const Hypothesis *text, int length) {
    double read = 0;
    for (int place = 0; text->attended && place < length; place++)
        read += fminf(text->attended[place], 1);
    return length ? 1 - read / length : 0;
}

static void finish(Searcher searcher, Search *search, const Hypothesis *text, double score) {
    Finished *finished = NEW(searcher.results, Finished, 1);
    double uncovered = uncovered_share(text, search->copies.length);
    *finished = (Finished){text, score, uncovered, *search->finished};
    *search->finished = finished;
    search->finished_count++;
    search->likeliest_finished = fmax(search->likeliest_finished, score);
}

static void add_row(Beams *beams, Search *search, const Hypothesis *hypothesis, const float *state) {
    int row = beams->stepping.states.count++;
    beams->searches[row] = search;
    beams->hypotheses[row] = hypothesis;
    beams->stepping.memories[row] = search->memory;
    beams->stepping.previous[row] = hypothesis->piece;
    copy_floats(row_at(beams->stepping.states, row), state, beams->stepping.states.width);
    search->live++;
}

// Moves one search's rows from `beams` to `next`, unless it is over.
static void advance(Searcher searcher, Beams beams, Stepped stepped, const Options *options, int first, Beams *next) {
    Search *search = beams.searches[first];
    int width = searcher.settings->width;
    Move *moves;
    int count = ranked_moves(searcher, beams, options, first, &moves);

    // A hypothesis may end only if that is among the `width` best moves.
    double leading = -INFINITY;
    for (int rank = 0; rank < count; rank++) {
        if (moves[rank].column != ENDS)
            leading = fmax(leading, moves[rank].score);
        else if (rank < width)
            finish(searcher, search, beams.hypotheses[moves[rank].row], moves[rank].score);
    }

    // Texts without a long name end sooner than the one with it, so a constrained search waits for a likelier one.
    search->live = 0;
    if (search->finished_count >= width && !(search->is_constrained && leading > search->likeliest_finished))
        return;

    for (int rank = 0; rank < count && search->live < width; rank++) {
        Move move = moves[rank];
        if (move.column == ENDS)
            continue;
        int32_t piece = options[move.row].allowed.pieces[move.column].piece;
        Hypothesis *child =
            extended(searcher.results, &searcher.settings->rules, beams.hypotheses[move.row], piece, move.score);
        child->attended = attended_after(searcher, child->parent, stepped, move.row, search->copies.length);
        if (search->is_constrained)
            advance_copies(searcher.results, &search->copies, row_at(stepped.copying, move.row),
                           expf(options[move.row].raw[move.column].score), child);
        add_row(next, search, child, row_at(beams.stepping.states, move.row));
    }
}

static Beams new_beams(Searcher searcher, int room) {
    Arena *arena = searcher.work->arena;
    Rows states = new_rows(searcher.work, room, searcher.generator->state_width);
    return (Beams){
        .stepping = {NEW(arena, const Memory *, room), NEW(arena, int32_t, room), some_rows(states, 0, 0)},
        .hypotheses = NEW(arena, const Hypothesis *, room),
        .searches = NEW(arena, Search *, room),
    };
}

// One empty hypothesis for each of the `count` sources from `first` on.
static Beams start(Searcher searcher, Sources sources, int first, int count, Finished **finished) {
    Work *work = searcher.work;
    Sequences batch = some_sequences(work, sources.sequences, first, count);
    int offset = sources.sequences.starts[first];
    Memory *memories = NEW(work->arena, Memory, count);
    for (int i = 0; i < count; i++) {
        int length = length_of(batch, i);
        Rows space = new_rows(work, round_up(length, PANEL), memory_width(searcher.generator));
        memories[i] = memory_in(searcher.generator, space.data, sources.pieces + offset + batch.starts[i], length);
    }
    Rows states = new_rows(work, count, searcher.generator->state_width);
    read_sources(work, searcher.generator, some_positions(sources.positions, offset, total_length(batch)), batch,
                 memories, states);

    Beams beams = new_beams(searcher, count * searcher.settings->width);
    for (int i = 0; i < count; i++) {
        Search *search = NEW(work->arena, Search, 1);
        *search = (Search){
            .memory = &memories[i],
            .copies = {memories[i].pieces, sources.remaining + offset + batch.starts[i], length_of(batch, i),
                       searcher.settings->sure},
            .limit = sources.limits[first + i],
            .bounds = {sources.in_a_row[first + i], sources.phrase_times[first + i], sources.word_times[first + i]},
            .finished = &finished[first + i],
            .likeliest_finished = -INFINITY,
        };
        for (int place = 0; place < search->copies.length; place++)
            search->is_constrained = search->is_constrained || search->copies.remaining[place];
        add_row(&beams, search, empty_hypothesis(searcher.results, &searcher.settings->rules), row_at(states, i));
    }
    return beams;
}

static void run_to_end(Searcher searcher, Cache *cache, Beams beams) {
    Beams next = new_beams(searcher, beams.stepping.states.count * searcher.settings->width);
    while (beams.stepping.states.count) {
        Mark before = mark(searcher.work->arena);
        Stepped stepped = step(searcher.work, searcher.generator, cache, beams.stepping);
        const Options *options = expand(searcher, beams, stepped);
        next.stepping.states.count = 0;
        for (int first = 0, live; first < beams.stepping.states.count; first += live) {
            live = beams.searches[first]->live;
            advance(searcher, beams, stepped, options, first, &next);
        }
        release(searcher.work->arena, before);
        Beams spent = beams;
        beams = next;
        next = spent;
    }
}

Finished **beam_search(Work *work, const Generator *generator, Cache *cache, const SearchSettings *settings,
                       Sources sources, Arena *results) {
    Searcher searcher = {work, generator, settings, results};
    Finished **finished = ZEROS(results, Finished *, sources.sequences.count);
    // Pruning leaves about half of a beam.
    int together = at_least(BATCH_ROWS / (settings->prune > 0 ? at_least(settings->width / 2, 1) : settings->width), 1);
    for (int first = 0; first < sources.sequences.count; first += together) {
        Mark before = mark(work->arena);
        int count = at_most(together, sources.sequences.count - first);
        run_to_end(searcher, cache, start(searcher, sources, first, count, finished));
        release(work->arena, before);
    }
    return finished;
}
