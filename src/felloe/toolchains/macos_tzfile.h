/* <tzfile.h>, as far as ICU uses it: where macOS has kept its time zones since 10.13. */
#pragma once

#define TZDIR "/var/db/timezone/zoneinfo"
#define TZDEFAULT "/etc/localtime"
