// Preloaded into a writer, to kill it or fill its disk at a chosen step.
//
// A step is a call that changes a file or folder under $FAULT_FOLDER. At step $FAULT_STEP, counted
// from 1, it says "fault" on standard error, and then does as $FAULT says:
//
//   kill   SIGKILL, before the call. A write is first done by half.
//   full   This call and every later one that needs space fails with ENOSPC.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static atomic_int steps;

// Counts a step, and tells whether the fault has come.
static bool is_due(const char *path) {
    const char *folder = getenv("FAULT_FOLDER");
    if (strncmp(path, folder, strlen(folder)) != 0) return false;
    if (++steps < atoi(getenv("FAULT_STEP"))) return false;
    // Later steps say so too, since one on another thread may be the first to kill.
    dprintf(STDERR_FILENO, "fault\n");
    return true;
}

static bool is_due_for(int file) {
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return readlink(link, path, sizeof path - 1) > 0 && is_due(path);
}

static void die_if_asked(void) {
    if (strcmp(getenv("FAULT"), "kill") == 0) raise(SIGKILL);
}

static int fail(void) {
    die_if_asked();
    errno = ENOSPC;
    return -1;
}

int open64(const char *path, int flags, ...) {
    if (!(flags & O_CREAT)) return REAL(open64)(path, flags);
    va_list rest;
    va_start(rest, flags);
    mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    return is_due(path) ? fail() : REAL(open64)(path, flags, mode);
}

ssize_t write(int file, const void *bytes, size_t count) {
    if (!is_due_for(file)) return REAL(write)(file, bytes, count);
    REAL(write)(file, bytes, count / 2);
    return fail();
}

int fsync(int file) { return is_due_for(file) ? fail() : REAL(fsync)(file); }

int fdatasync(int file) { return is_due_for(file) ? fail() : REAL(fdatasync)(file); }

int mkdir(const char *path, mode_t mode) { return is_due(path) ? fail() : REAL(mkdir)(path, mode); }

int rename(const char *from, const char *to) { return is_due(to) ? fail() : REAL(rename)(from, to); }

int linkat(int from_folder, const char *from, int to_folder, const char *to, int flags) {
    return is_due(to) ? fail() : REAL(linkat)(from_folder, from, to_folder, to, flags);
}

// A full disk still lets go of files.
int unlink(const char *path) {
    if (is_due(path)) die_if_asked();
    return REAL(unlink)(path);
}
