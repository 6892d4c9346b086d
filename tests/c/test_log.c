#include "support.h"

typedef struct {
    char lines[1024];
    int releases;
} listener;

static void note(void *context, cameo_log_level level, const char *line) {
    char *lines = ((listener *)context)->lines;
    snprintf(lines + strlen(lines), 1024 - strlen(lines), "%d %s\n", level, line);
}

static void count_release(void *context) {
    ((listener *)context)->releases++;
}

int main(void) {
    listener replaced = {0}, heard = {0};
    cameo_model_data *data = doubler("N");
    cameo_model_builder *builder = builder_for(data);
    cameo_model *model, *clone;
    FAILS(cameo_model_builder_set_log_callback(builder, NULL, count_release, &heard), 3, "null_argument", "log");
    OK(cameo_model_builder_set_log_callback(builder, note, count_release, &replaced));
    OK(cameo_model_builder_set_log_callback(builder, note, count_release, &heard));
    OK(cameo_model_builder_set_option(builder, "threads", "1"));
    OK(cameo_build_model(builder, data, &model));
    CHECK(strncmp(heard.lines, "20 built in ", 12) == 0 && strstr(heard.lines, "backend=cpu and threads=1") != NULL);
    CHECK(strstr(heard.lines, "\n30 ") == NULL && replaced.lines[0] == 0 && replaced.releases == 1);

    cameo_delete_model_builder(builder);
    OK(cameo_model_clone(model, &clone));
    cameo_delete_model(model);
    CHECK(heard.releases == 0);
    cameo_delete_model(clone);
    CHECK(heard.releases == 1);
    cameo_delete_model_data(data);
}
