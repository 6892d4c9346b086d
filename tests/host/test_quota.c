/* The default number of threads, on a pretended machine of 8 processors whose cgroups are in a temporary folder. */
#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host.h"

static char root[] = "/tmp/cameo-quota-XXXXXX";

int sched_getaffinity(pid_t process, size_t size, cpu_set_t *set) {
    (void)process;
    memset(set, 0, size);
    for (size_t processor = 0; processor < 8; processor++) CPU_SET(processor, set);
    return 0;
}

/* The library opens files only to read them. The pretended ones are under the working directory. */
int open64(const char *path, int flags, ...) {
    const char *pretended[] = {"/proc/self/cgroup", "/proc/self/mountinfo"};
    for (int index = 0; index < 2; index++) {
        if (strcmp(path, pretended[index]) == 0) path += strlen("/proc/self/");
    }
    return openat(AT_FDCWD, path, flags);
}

static void put(const char *path, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    FILE *file = fopen(path, "w");
    CHECK(file != NULL && vfprintf(file, format, arguments) >= 0 && fclose(file) == 0);
    va_end(arguments);
}

static size_t default_threads(void) {
    cameo_model *model = product_on(NULL);
    size_t threads = 1 + started_threads();
    cameo_delete_model(model);
    CHECK(settles_at_sleeping_workers(0));
    return threads;
}

static void version_1(void) {
    put("cgroup", "3:cpu,cpuacct:/pretended/service\n");
    put("mountinfo", "40 30 0:35 /pretended %s rw - cgroup cgroup rw,cpu,cpuacct\n", root);
    put("service/cpu.cfs_period_us", "100000\n");
    put("service/cpu.cfs_quota_us", "-1\n");
    CHECK(default_threads() == 8);
    put("service/cpu.cfs_quota_us", "300000\n");
    CHECK(default_threads() == 3);
    put("service/cpu.cfs_quota_us", "50000\n");
    CHECK(default_threads() == 1);
}

/* Its mount is always /sys/fs/cgroup, so the group's path leads out of that. */
static void version_2(void) {
    put("cgroup", "0::/../../..%s/service\n", root);
    put("service/cgroup.controllers", "cpu\n");
    put("service/cpu.max", "max 100000\n");
    /* The real groups above it may have a quota too. */
    size_t most = default_threads();
    put("service/cpu.max", "450000 100000\n");
    CHECK(default_threads() == (most < 4 ? most : 4));
    put("cpu.max", "100000 100000\n");
    CHECK(default_threads() == 1);
}

int main(void) {
    CHECK(mkdtemp(root) != NULL && chdir(root) == 0 && mkdir("service", 0700) == 0);
    version_1();
    version_2();
    execlp("rm", "rm", "-r", root, (char *)NULL);
    return EXIT_FAILURE;
}
