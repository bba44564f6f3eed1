#ifdef _WIN32
#include <windows.h>
#define dlopen(path, mode) LoadLibraryA(path)
#define dlsym GetProcAddress
#define dlerror() "the module does not load"
#else
#include <dlfcn.h>
#endif
#include <stdio.h>

int supplied_by_the_loader(void) { return 6; }

int main(void) {
  void* module = dlopen("./module.so", RTLD_NOW);
  int (*init)(const char*) = module ? (int (*)(const char*))dlsym(module, "PyInit_module") : NULL;
  if (!init) {
    fprintf(stderr, "error: %s\n", dlerror());
    return 1;
  }
  return init("felloe") != init(NULL);
}
