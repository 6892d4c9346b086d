/* Reading a binary PGM or PPM picture. */
#ifndef PICTURE_H
#define PICTURE_H

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    size_t width, height, channels;
    unsigned char *samples;
} picture;

/* The next number of the header, and the one blank after it; 0 if there is none, or it is over 65535. */
static size_t read_number(FILE *file) {
    int next = getc(file);
    for (bool comment = false; next != EOF && (comment || next == '#' || isspace(next)); next = getc(file)) {
        comment = next == '#' || (comment && next != '\n' && next != '\r');
    }
    size_t number = 0;
    for (; isdigit(next) && number <= 65535; next = getc(file)) number = number * 10 + (size_t)(next - '0');
    return number <= 65535 && isspace(next) ? number : 0;
}

/* Returns NULL, or what is wrong with the file. The samples are the caller's to free. */
static const char *read_picture(FILE *file, picture *out) {
    int kind = getc(file) == 'P' ? getc(file) : 0;
    if (kind != '5' && kind != '6') return "it is not a binary PGM or PPM picture; `convert in.jpg out.ppm` makes one";
    out->channels = kind == '5' ? 1 : 3;
    out->width = read_number(file);
    out->height = read_number(file);
    size_t white = read_number(file), count = out->width * out->height * out->channels;
    if (count == 0 || white == 0) return "its header is damaged";
    out->samples = malloc(count);
    if (out->samples == NULL) return "it is too large";
    for (size_t at = 0; at < count && !feof(file); at++) {
        size_t high = white > 255 ? (size_t)getc(file) : 0, sample = high * 256 + (size_t)getc(file);
        out->samples[at] = (unsigned char)((sample * 255 + white / 2) / white);
    }
    if (!feof(file) && !ferror(file)) return NULL;
    free(out->samples);
    return "it is truncated";
}

#endif
