/* Python.h, with the functions that Python 3.12 to 3.14 renamed or stopped declaring. Each does what it did. */
#include_next <Python.h>

#if !defined(FELLOE_OLD_PYTHON_API) && !defined(Py_LIMITED_API) && PY_VERSION_HEX >= 0x030C0000
#define FELLOE_OLD_PYTHON_API
#pragma GCC system_header

/* Cython's own switches, which have its old output call the public API. */
#ifndef CYTHON_FAST_THREAD_STATE
#define CYTHON_FAST_THREAD_STATE 0
#endif
#ifndef CYTHON_USE_DICT_VERSIONS
#define CYTHON_USE_DICT_VERSIONS 0
#endif
#ifndef CYTHON_USE_EXC_INFO_STACK
#define CYTHON_USE_EXC_INFO_STACK 0
#endif
#ifndef CYTHON_USE_PYLONG_INTERNALS
#define CYTHON_USE_PYLONG_INTERNALS 0
#endif

#if PY_VERSION_HEX >= 0x030D0000
#ifndef CYTHON_USE_UNICODE_INTERNALS
#define CYTHON_USE_UNICODE_INTERNALS 0
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Python still has these. */
PyAPI_FUNC(PyObject *) PyCFunction_Call(PyObject *, PyObject *, PyObject *);
PyAPI_FUNC(PyObject *) PyEval_CallFunction(PyObject *, const char *, ...);
PyAPI_FUNC(PyObject *) PyEval_CallMethod(PyObject *, const char *, const char *, ...);
PyAPI_FUNC(PyObject *) PyEval_CallObjectWithKeywords(PyObject *, PyObject *, PyObject *);
PyAPI_FUNC(int) PyEval_ThreadsInitialized(void);
PyAPI_FUNC(int) PyObject_AsCharBuffer(PyObject *, const char **, Py_ssize_t *);
PyAPI_FUNC(int) PyObject_AsReadBuffer(PyObject *, const void **, Py_ssize_t *);
PyAPI_FUNC(int) PyObject_AsWriteBuffer(PyObject *, void **, Py_ssize_t *);
PyAPI_FUNC(int) PyObject_CheckReadBuffer(PyObject *);
PyAPI_FUNC(int) _PyArg_NoKeywords(const char *, PyObject *);
PyAPI_FUNC(int) _PyArg_ParseStackAndKeywords(PyObject *const *, Py_ssize_t, PyObject *, struct _PyArg_Parser *, ...);
PyAPI_FUNC(int) _PyDict_SetItem_KnownHash(PyObject *, PyObject *, PyObject *, Py_hash_t);
PyAPI_FUNC(PyObject *) _PyErr_FormatFromCause(PyObject *, const char *, ...);
PyAPI_FUNC(int) _PyGen_FetchStopIterationValue(PyObject **);
PyAPI_FUNC(int) _PyGen_SetStopIterationValue(PyObject *);
PyAPI_FUNC(PyObject *) _PyList_Extend(PyListObject *, PyObject *);
PyAPI_FUNC(int) _PySet_NextEntry(PyObject *, Py_ssize_t *, PyObject **, Py_hash_t *);
PyAPI_FUNC(int) _PySet_Update(PyObject *, PyObject *);
PyAPI_FUNC(void) _PyTraceback_Add(const char *, const char *, int);
PyAPI_FUNC(int) _PyUnicode_EqualToASCIIString(PyObject *, const char *);
PyAPI_FUNC(const PyConfig *) _Py_GetConfig(void);

static inline void felloe_write_unraisable(const char *what, PyObject *object) {
    if (what == NULL)
        PyErr_WriteUnraisable(object);
    else if (object == NULL)
        PyErr_FormatUnraisable("Exception ignored %s", what);
    else
        PyErr_FormatUnraisable("Exception ignored %s: %R", what, object);
}

#ifdef __cplusplus
}
#endif

/* These have other names now. */
#define PyEval_CallObject(callable, args) PyEval_CallObjectWithKeywords(callable, args, NULL)
#define Py_TRASHCAN_SAFE_BEGIN(op) Py_TRASHCAN_BEGIN(op, Py_TYPE(op)->tp_dealloc)
#define Py_TRASHCAN_SAFE_END(op) ; Py_TRASHCAN_END
#define _PyErr_WriteUnraisableMsg felloe_write_unraisable
#define _PyGC_FINALIZED PyObject_GC_IsFinalized
#define _PyInterpreterState_Get PyInterpreterState_Get
#define _PyLong_AsInt PyLong_AsInt
#define _PyObject_CallNoArg PyObject_CallNoArgs
#define _PyObject_FastCall(callable, args, count) PyObject_Vectorcall(callable, args, count, NULL)
#define _PyObject_LookupAttr PyObject_GetOptionalAttr
#define _Py_IsFinalizing Py_IsFinalizing
/* Cython asks this only of the running interpreter. */
#define _PyInterpreterState_GetConfig(interpreter) \
    ((interpreter) == PyInterpreterState_Get() ? _Py_GetConfig() : (abort(), (const PyConfig *)NULL))

/* It gained a sixth argument, and 1 there means what five meant. */
#define FELLOE_FIRST_SIX(a, b, c, d, e, f, ...) (a, b, c, d, e, f)
#define FELLOE_CALL(function, arguments) function arguments
#define _PyLong_AsByteArray(...) FELLOE_CALL((_PyLong_AsByteArray), FELLOE_FIRST_SIX(__VA_ARGS__, 1, 1))
#endif
#endif
