/* Python 3.11 moved this header, and Python.h includes it. */
#include <Python.h>
