/* Stands in for the kernel's /dev/snd/controlC*, from which libasound lists the cards. Load it by LD_PRELOAD.
 *
 * Card N exists if $TEST_CARDS/controlCN does. That file holds its id.
 */
#define _GNU_SOURCE
#include <linux/fcntl.h>
#include <linux/ioctl.h>
#include <sound/asound.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    char moved[4096];
    if (!strncmp(path, "/dev/snd/", 9)) {
        snprintf(moved, sizeof moved, "%s/%s", getenv("TEST_CARDS"), path + 9);
        path = moved;
    }
    return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}
int open64(const char *, int, ...) __attribute__((alias("open")));
int __open_2(const char *path, int flags) { return open(path, flags, 0); }
int __open64_2(const char *path, int flags) { return open(path, flags, 0); }

int ioctl(int fd, unsigned long request, void *data) {
    if (request == SNDRV_CTL_IOCTL_PVERSION) {
        *(int *)data = SNDRV_CTL_VERSION;
        return 0;
    }
    if (request == SNDRV_CTL_IOCTL_CARD_INFO) {
        struct snd_ctl_card_info *info = memset(data, 0, sizeof *info);
        char link[64], path[4096] = "";
        snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        if (readlink(link, path, sizeof path - 1) < 0 || pread(fd, info->id, sizeof info->id - 1, 0) < 0) return -1;
        info->card = atoi(strrchr(path, 'C') + 1);
        snprintf((char *)info->name, sizeof info->name, "Test card %d", info->card);
        return 0;
    }
    return syscall(SYS_ioctl, fd, request, data);
}
