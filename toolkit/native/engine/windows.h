// A long text is read in windows, as in tasks/_tagging/windows.py.
#pragma once

#include "tagger.h"

// In words: the longest window, the size that sentences are gathered to, and the context on each side of an overlap.
typedef struct {
    int whole, target, margin;
} WindowSizes;

// The offset at which a line or a sentence begins.
typedef struct {
    int32_t offset, is_line;
} Cut;

// The words from `start` to `stop` are read. Spans that begin from `own_start` to `own_stop` are this window's.
typedef struct {
    int start, stop, own_start, own_stop;
} Window;

typedef struct {
    Text text;
    Word *words;
    int word_count;
    Window *windows;
    int window_count;
} Windowed;

// Fills in the windows. The cuts are in order.
void cut_windows(Arena *arena, Windowed *windowed, const Cut *cuts, int count, WindowSizes sizes);
// From each window's spans to the text's, whose words they then count.
Tagged joined_spans(Arena *arena, const Windowed *windowed, const Tagged *by_window, int levels);
