#include <dlfcn.h>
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
