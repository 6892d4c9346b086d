/* The default memory limit, in a pretended cgroup of 512 MiB. Its usage is this process's resident memory, as a real
 * one's would be, and the test fails if that ever passes the limit. */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host.h"

#define MIB ((int64_t)1 << 20)
#define LIMIT (512 * MIB)
/* Which the kernel would drop to make room. */
#define CACHE (300 * MIB)

static char root[] = "/tmp/cameo-cgroup-XXXXXX";

static void put(const char *path, const char *format, int64_t number) {
    FILE *file = fopen(path, "w");
    CHECK(file != NULL && fprintf(file, format, (long long)number) >= 0 && fclose(file) == 0);
}

static int64_t resident(void) {
    long long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file != NULL && fscanf(file, "%*d %lld", &pages) == 1 && fclose(file) == 0);
    return pages * sysconf(_SC_PAGESIZE);
}

/* The library opens files only to read them. The pretended ones are under the working directory. */
int open64(const char *path, int flags, ...) {
    if (strcmp(path, "/proc/self/cgroup") == 0 || strcmp(path, "/proc/self/mountinfo") == 0)
        path += strlen("/proc/self/");
    else if (strstr(path, root) && (strstr(path, "memory.current") || strstr(path, "memory.usage_in_bytes")))
        put(path, "%lld\n", resident() + CACHE);
    return openat(AT_FDCWD, path, flags);
}

/* Fills `parts` tensors of so many bytes each, all in one step. */
static cameo_error *fill(int64_t bytes, int parts) {
    message graph = {0};
    add_input(&graph, "n", CAMEO_INT64, "1");
    add_weights(&graph, "one", "1", 1);
    add_node(&graph, "Expand", "one n", "all");
    if (parts > 1) add_node_with(&graph, "Split", "all", "a b", "split", "37500000 37500000");
    add_output(&graph, parts > 1 ? "a" : "all");
    cameo_model *model = model_of(load_model(&graph));
    cameo_tensor *count;
    OK(cameo_make_tensor(CAMEO_INT64, DIMS(1), &(int64_t){bytes / 4 * parts}, sizeof(int64_t), &count));
    set_input(model, "n", count);
    cameo_error *error = cameo_model_run(model, NULL);
    cameo_delete_model(model);
    return error;
}

static void greedy_models_are_refused(void) {
    FAILS(fill(2048 * MIB, 1), 8, "out_of_memory", "the process can have only");
    OK(fill(400 * MIB, 1));
    /* Each half would fit beside the whole, while neither has been written. */
    FAILS(fill(150000000, 2), 8, "out_of_memory", "the process can have only");
    char *host = malloc(300 * MIB);
    CHECK(host != NULL);
    for (int64_t at = 0; at < 300 * MIB; at += 4096) ((volatile char *)host)[at] = 1;
    FAILS(fill(400 * MIB, 1), 8, "out_of_memory", "the process can have only");
    free(host);
    OK(fill(400 * MIB, 1));
}

static void padding_is_refused(void) {
    static const char json[] = "{\"model\": {\"type\": \"WordLevel\", \"vocab\": {\"a\": 0}, \"unk_token\": \"a\"}}";
    const char *texts[] = {"a", "a", "a", "a", "a", "a"};
    cameo_tokenizer *tokenizer;
    cameo_encoding *encoding;
    cameo_tensor *ids;
    OK(cameo_make_tokenizer_from_bytes(json, strlen(json), &tokenizer));
    OK(cameo_tokenizer_set_option(tokenizer, "pad_to", "16777216"));
    OK(cameo_tokenizer_encode_batch(tokenizer, texts, (size_t[]){1, 1, 1, 1, 1, 1}, NULL, NULL, 6, &encoding));
    FAILS(cameo_encoding_get_tensor(encoding, "input_ids", &ids), 8, "out_of_memory", "the process can have only");
    cameo_delete_encoding(encoding);
    cameo_delete_tokenizer(tokenizer);
}

static void mount(const char *filesystem) {
    FILE *file = fopen("mountinfo", "w");
    CHECK(file != NULL && fprintf(file, "40 30 0:35 /pod %s rw - %s\n", root, filesystem) > 0 && fclose(file) == 0);
}

int main(void) {
    CHECK(mkdtemp(root) != NULL && chdir(root) == 0 && mkdir("service", 0700) == 0);
    mount("cgroup cgroup rw,memory");
    put("cgroup", "%lld:memory:/pod/service\n", 4);
    put("service/memory.limit_in_bytes", "%lld\n", LIMIT);
    put("service/memory.stat", "cache 1\ntotal_inactive_file %lld\n", CACHE);
    greedy_models_are_refused();

    /* In version 2, and with the limit on the group above. */
    mount("cgroup2 cgroup2 rw");
    put("cgroup", "%lld::/pod/service\n", 0);
    put("service/memory.max", "max\n", 0);
    put("memory.max", "%lld\n", LIMIT);
    put("memory.stat", "anon 1\nactive_file %lld\n", CACHE);
    greedy_models_are_refused();
    padding_is_refused();

    struct rusage usage;
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0 && usage.ru_maxrss * 1024 < LIMIT);
    execlp("rm", "rm", "-r", root, (char *)NULL);
    return EXIT_FAILURE;
}
