/* As much of JSON as checking a backend's configuration takes. The text ends in NUL. */
#include "private.h"

enum { MAX_DEPTH = 64 };

static bool accept(const char **at, const char *word) {
    bool is_there = strncmp(*at, word, strlen(word)) == 0;
    if (is_there) *at += strlen(word);
    return is_there;
}

static bool accept_any(const char **at, const char *characters) {
    bool is_there = **at != '\0' && strchr(characters, **at) != NULL;
    *at += is_there;
    return is_there;
}

static bool accept_run(const char **at, const char *characters) {
    size_t length = strspn(*at, characters);
    *at += length;
    return length > 0;
}

static void skip_space(const char **at) {
    accept_run(at, " \t\n\r");
}

static bool skip_number(const char **at) {
    const char *digits = "0123456789";
    accept(at, "-");
    if (!accept(at, "0") && !accept_run(at, digits)) return false;
    if (accept(at, ".") && !accept_run(at, digits)) return false;
    if (!accept_any(at, "eE")) return true;
    accept_any(at, "+-");
    return accept_run(at, digits);
}

static bool skip_string(const char **at) {
    if (!accept(at, "\"")) return false;
    while (!accept(at, "\"")) {
        if ((unsigned char)**at < ' ') return false;
        if (accept(at, "\\u")) {
            if (strspn(*at, "0123456789abcdefABCDEF") < 4) return false;
        } else if (accept(at, "\\")) {
            if (!accept_any(at, "\"\\/bfnrt")) return false;
        } else {
            ++*at;
        }
    }
    return true;
}

static bool take_value(const char **at, int depth, span *value);

static bool skip_items(const char **at, int depth, const char *end, bool has_keys) {
    span item;
    skip_space(at);
    if (accept(at, end)) return true;
    do {
        if (has_keys && !(take_value(at, depth, &item) && *item.data == '"' && accept(at, ":"))) return false;
        if (!take_value(at, depth, &item)) return false;
    } while (accept(at, ","));
    return accept(at, end);
}

static bool skip_value(const char **at, int depth) {
    if (**at == '"') return skip_string(at);
    if (accept(at, "{")) return skip_items(at, depth + 1, "}", true);
    if (accept(at, "[")) return skip_items(at, depth + 1, "]", false);
    return accept(at, "true") || accept(at, "false") || accept(at, "null") || skip_number(at);
}

/* Also passes the space around it. */
static bool take_value(const char **at, int depth, span *value) {
    skip_space(at);
    const char *start = *at;
    if (depth > MAX_DEPTH || !skip_value(at, depth)) return false;
    *value = (span){(const unsigned char *)start, (size_t)(*at - start)};
    skip_space(at);
    return true;
}

const char *read_json(const char *text, span *value) {
    return take_value(&text, 0, value) && *text == '\0' ? NULL : text;
}

/* An object's items are its keys and values in turn. */
bool next_json_item(span array, span *item) {
    const char *at = (const char *)(item->size > 0 ? item->data + item->size : array.data);
    skip_space(&at);
    return accept_any(&at, item->size > 0 ? ",:" : "[{") && take_value(&at, 0, item);
}

span json_member(span object, const char *key) {
    for (span item = {0}; *object.data == '{' && next_json_item(object, &item);) {
        bool is_wanted = span_is((span){item.data + 1, item.size - 2}, key);
        if (next_json_item(object, &item) && is_wanted) return item;
    }
    return (span){0};
}
