#include "windows.h"

static void add_overlapping(Windowed *windowed, int start, int stop, WindowSizes sizes) {
    int stride = stop - start <= sizes.whole ? sizes.whole : sizes.whole - 2 * sizes.margin;
    for (int own = start; own < stop; own += stride)
        windowed->windows[windowed->window_count++] =
            (Window){at_least(start, own - sizes.margin), at_most(stop, own + stride + sizes.margin), own,
                     at_most(stop, own + stride)};
}

void cut_windows(Arena *arena, Windowed *windowed, const Cut *cuts, int count, WindowSizes sizes) {
    int total = windowed->word_count;
    windowed->windows = NEW(arena, Window, count + 2 + total / (sizes.whole - 2 * sizes.margin));
    int start = 0;
    int previous = 0;
    int word = 0;
    for (int i = 0; i <= count; i++) {
        bool is_line = i == count || cuts[i].is_line;
        if (!is_line && total <= sizes.whole)
            continue;
        while (word < total && (i == count || windowed->words[word].chars - windowed->text.chars < cuts[i].offset))
            word++;
        if (word > previous && word - start > sizes.target && previous > start) {
            add_overlapping(windowed, start, previous, sizes);
            start = previous;
        }
        if (is_line) {
            add_overlapping(windowed, start, word, sizes);
            start = word;
        }
        previous = word;
    }
}

Tagged joined_spans(Arena *arena, const Windowed *windowed, const Tagged *by_window, int levels) {
    if (windowed->window_count == 1)
        return *by_window;
    size_t room = 0;
    for (int i = 0; i < windowed->window_count; i++)
        room += (size_t)by_window[i].count;
    Tagged all = {NEW(arena, Span, room), 0};
    for (int level = 0; level < levels; level++) {
        int free = 0; // overlapping windows may each see a span at their seam
        for (int i = 0; i < windowed->window_count; i++) {
            Window window = windowed->windows[i];
            for (int number = 0; number < by_window[i].count; number++) {
                Span span = by_window[i].spans[number];
                span.first += window.start;
                span.last += window.start;
                if (span.level == level && span.first >= at_least(window.own_start, free) &&
                    span.first < window.own_stop) {
                    all.spans[all.count++] = span;
                    free = span.last + 1;
                }
            }
        }
    }
    return all;
}
