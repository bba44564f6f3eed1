/* <CoreFoundation/CFTimeZone.h>, as far as Abseil uses it to learn the local time zone.
 * The functions are macOS's own. felloe makes their link stub from the names declared here. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

typedef long CFIndex;
typedef unsigned int CFStringEncoding;
typedef const void *CFTypeRef;
typedef const struct __CFString *CFStringRef;
typedef const struct __CFTimeZone *CFTimeZoneRef;

enum { kCFStringEncodingUTF8 = 0x08000100 };

void CFRelease(CFTypeRef object);
CFIndex CFStringGetLength(CFStringRef text);
CFIndex CFStringGetMaximumSizeForEncoding(CFIndex length, CFStringEncoding encoding);
unsigned char CFStringGetCString(CFStringRef text, char *buffer, CFIndex size, CFStringEncoding encoding);
CFTimeZoneRef CFTimeZoneCopyDefault(void);
CFStringRef CFTimeZoneGetName(CFTimeZoneRef zone);

#ifdef __cplusplus
}
#endif
