/* Keeps a copy of what is on the disk: of each file and folder as it was when it was last synced.
 *
 * It is loaded with LD_PRELOAD. The folder POWER_CUT_DISK gets a file for each inode and time of birth. That of a folder
 * has a line for each entry, with the name of its copy, `d` or `f`, and its name. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

/* The number of an inode is used again once its file is gone. Gives whether it is a folder, or -1. */
static int identify(int folder, const char *path, char *name) {
    struct statx status;
    if (statx(folder, path, 0, STATX_BASIC_STATS | STATX_BTIME, &status) != 0) return -1;
    sprintf(name, "%llu-%lld.%u", status.stx_ino, status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
    return S_ISDIR(status.stx_mode);
}

static void list(int source, int copy) {
    DIR *folder = fdopendir(dup(source));
    char name[64];
    for (struct dirent *entry; (entry = readdir(folder));) {
        int is_folder = identify(source, entry->d_name, name);
        if (is_folder >= 0) dprintf(copy, "%s %c %s\n", name, is_folder ? 'd' : 'f', entry->d_name);
    }
    closedir(folder);
}

int fsync(int descriptor) {
    char path[64], name[64], partial[4096], whole[4096];
    sprintf(path, "/proc/self/fd/%d", descriptor);
    int is_folder = identify(AT_FDCWD, path, name);
    snprintf(whole, sizeof whole, "%s/%s", getenv("POWER_CUT_DISK"), name);
    snprintf(partial, sizeof partial, "%s/partial", getenv("POWER_CUT_DISK"));

    pthread_mutex_lock(&turn);
    /* Closing a descriptor of SQLite's file drops its locks, which does no harm while one process uses it. */
    int source = open(path, O_RDONLY);
    int copy = open(partial, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (source < 0 || copy < 0) abort();
    if (is_folder) {
        list(source, copy);
    } else {
        struct stat status;
        fstat(source, &status);
        /* What is written meanwhile is not synced. */
        for (ssize_t rest = status.st_size, sent; rest > 0 && (sent = sendfile(copy, source, NULL, rest)) > 0;) rest -= sent;
    }
    close(source);
    close(copy);
    rename(partial, whole);
    pthread_mutex_unlock(&turn);
    return 0;
}

int fdatasync(int descriptor) {
    return fsync(descriptor);
}
