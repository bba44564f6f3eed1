/* Bundled libraries call these in the place of the C library's, to find files that each distribution keeps
   somewhere else. No other code in the process is affected. */
#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* A library asks for the first of a row, and gets the first that exists. */
static const char *const places[][6] = {
    {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
     "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"},
    {"/etc/ldap/ldap.conf", "/etc/openldap/ldap.conf"},
};

FILE *felloe_fopen(const char *path, const char *mode) {
    for (size_t row = 0; path && mode[0] == 'r' && row < sizeof places / sizeof *places; row++) {
        if (strcmp(path, places[row][0]) != 0)
            continue;
        for (const char *const *place = places[row]; *place; place++) {
            FILE *file = fopen(*place, mode);
            if (file || errno != ENOENT)
                return file;
        }
    }
    return fopen(path, mode);
}

/* libpq's default folder has room for four letters. "/run" stands for the default, so that a connection to
   any other folder, /tmp among them, goes only where it was told to. */
int felloe_connect(int socket, const struct sockaddr *address, socklen_t size) {
    static const char by_default[] = "/run/.s.PGSQL.";
    static const char *const folders[] = {"/var/run/postgresql", "/run/postgresql", "/tmp"};
    const struct sockaddr_un *asked = (const struct sockaddr_un *)address;
    if (size == sizeof *asked && address->sa_family == AF_UNIX &&
        strncmp(asked->sun_path, by_default, sizeof by_default - 1) == 0 && access(asked->sun_path, F_OK) != 0) {
        for (size_t number = 0; number < sizeof folders / sizeof *folders; number++) {
            struct sockaddr_un other = {.sun_family = AF_UNIX};
            snprintf(other.sun_path, sizeof other.sun_path, "%s%.40s", folders[number], asked->sun_path + 4);
            if (access(other.sun_path, F_OK) == 0)
                return connect(socket, (const struct sockaddr *)&other, sizeof other);
        }
    }
    return connect(socket, address, size);
}
