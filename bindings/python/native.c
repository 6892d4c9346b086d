/* The calls that every run makes, for which ctypes is too slow, and the callbacks that must not run Python code.
 *
 * Arrays come and go by NumPy's array interface, which needs neither its headers nor more than Python 3.10's stable
 * ABI. Handles are passed as integers. */

#define Py_LIMITED_API 0x030A0000
#include <Python.h>
#include <cameo/cameo.h>

enum { MAX_RANK = 64, ALIGNED = 0x100, NOT_SWAPPED = 0x200, WRITABLE = 0x400 };

/* NumPy's PyArrayInterface. */
typedef struct {
    int two, rank;
    char kind;
    int item_size, flags;
    Py_intptr_t *shape, *strides;
    void *data;
    PyObject *descr;
} array_interface;

/* The element types that NumPy has too. */
static const struct {
    char kind;
    int size;
} NUMPY_TYPES[] = {
    [CAMEO_FLOAT32] = {'f', 4}, [CAMEO_UINT8] = {'u', 1},     [CAMEO_INT8] = {'i', 1},        [CAMEO_UINT16] = {'u', 2},
    [CAMEO_INT16] = {'i', 2},   [CAMEO_INT32] = {'i', 4},     [CAMEO_INT64] = {'i', 8},       [CAMEO_BOOL] = {'b', 1},
    [CAMEO_FLOAT16] = {'f', 2}, [CAMEO_FLOAT64] = {'f', 8},   [CAMEO_UINT32] = {'u', 4},      [CAMEO_UINT64] = {'u', 8},
    [CAMEO_COMPLEX64] = {'c', 8}, [CAMEO_COMPLEX128] = {'c', 16},
};
enum { NUMPY_TYPE_COUNT = sizeof NUMPY_TYPES / sizeof *NUMPY_TYPES };

static const cameo_api *api;
static PyObject *raise_error, *ndarray_type, *as_array, *interface_name, *owner_type;
static unsigned long main_thread;
/* What a signal handler raised during a call on the main thread. */
static PyObject *interrupt_type, *interrupt, *interrupt_traceback;

static bool restore_interrupt(void) {
    if (!interrupt_type || PyThread_get_thread_ident() != main_thread) return false;
    PyErr_Restore(interrupt_type, interrupt, interrupt_traceback);
    interrupt_type = NULL;
    return true;
}

/* Sets a Python exception unless `error` is NULL. */
static bool failed(cameo_error *error) {
    if (error) Py_XDECREF(PyObject_CallFunction(raise_error, "N", PyLong_FromVoidPtr(error)));
    return error != NULL;
}

static void release_object(void *object) {
    PyGILState_STATE gil = PyGILState_Ensure();
    Py_DECREF((PyObject *)object);
    PyGILState_Release(gil);
}

static bool handle_signals(void *unused) {
    (void)unused;
    if (PyThread_get_thread_ident() != main_thread) return false;
    PyGILState_STATE gil = PyGILState_Ensure();
    bool raised = PyErr_CheckSignals() < 0;
    if (raised) PyErr_Fetch(&interrupt_type, &interrupt, &interrupt_traceback);
    PyGILState_Release(gil);
    return raised;
}

/* Makes a view of an ndarray, which it keeps alive. Returns 1, or 0 if it needs converting first, or -1 on an error. */
static int make_view(PyObject *array, bool writable, cameo_tensor **view) {
    if (Py_TYPE(array) != (PyTypeObject *)ndarray_type) return 0;
    PyObject *capsule = PyObject_GetAttr(array, interface_name);
    if (!capsule) return -1;
    const array_interface *from = PyCapsule_GetPointer(capsule, NULL);
    int flags = ALIGNED | NOT_SWAPPED | (writable ? WRITABLE : 0);
    bool fits = from->rank <= MAX_RANK && (from->flags & flags) == flags, is_empty = false;
    cameo_dtype dtype = NUMPY_TYPE_COUNT - 1;
    while (dtype && (NUMPY_TYPES[dtype].kind != from->kind || NUMPY_TYPES[dtype].size != from->item_size)) dtype--;

    int64_t dims[MAX_RANK], strides[MAX_RANK], size = from->item_size, dense_stride = from->item_size;
    for (int axis = from->rank - 1; fits && axis >= 0; axis--) {
        dims[axis] = from->shape[axis];
        /* NumPy lets a dim of 1 have any stride. */
        strides[axis] = dims[axis] > 1 ? from->strides[axis] : dense_stride;
        fits = strides[axis] >= 0 && strides[axis] % (from->item_size ? from->item_size : 1) == 0;
        is_empty |= dims[axis] == 0;
        size += (dims[axis] - 1) * strides[axis];
        dense_stride *= dims[axis];
    }
    int outcome = fits && dtype;
    if (outcome) {
        const int64_t *layout = is_empty ? NULL : strides;
        size_t rank = (size_t)from->rank, bytes = is_empty ? 0 : (size_t)size;
        cameo_error *error = writable
            ? api->make_writable_tensor_view(dtype, dims, layout, NULL, rank, from->data, bytes, release_object, array, view)
            : api->make_tensor_view(dtype, dims, layout, NULL, rank, from->data, bytes, release_object, array, view);
        if (failed(error)) outcome = -1;
        else Py_INCREF(array);
    }
    Py_DECREF(capsule);
    return outcome;
}

/* The base of an array over a tensor's memory. */
typedef struct {
    PyObject_HEAD
    cameo_tensor *tensor;
    array_interface interface;
    Py_intptr_t sizes[];  /* the shape and the strides */
} owner;

static void delete_owner(PyObject *self) {
    api->delete_tensor(((owner *)self)->tensor);
    PyObject_Free(self);
    Py_DECREF(owner_type);
}

static PyObject *get_interface(PyObject *self, void *unused) {
    (void)unused;
    return PyCapsule_New(&((owner *)self)->interface, NULL, NULL);
}

static bool is_numpy_type(cameo_dtype dtype) {
    return dtype < NUMPY_TYPE_COUNT && NUMPY_TYPES[dtype].kind;
}

/* Takes over a tensor of one of NumPy's types. */
static PyObject *wrap(cameo_tensor *tensor, bool writable) {
    cameo_dtype dtype;
    const int64_t *dims, *strides;
    const void *data;
    size_t rank, size;
    owner *self = NULL;
    if (!failed(api->tensor_get_dtype(tensor, &dtype)) && !failed(api->tensor_get_dims(tensor, &dims, &rank)) &&
        !failed(api->tensor_get_strided_data(tensor, &data, &size, &strides)) &&
        !(self = PyObject_Malloc(sizeof *self + 2 * rank * sizeof *self->sizes)))
        PyErr_NoMemory();
    if (!self) return api->delete_tensor(tensor), NULL;

    PyObject_Init((PyObject *)self, (PyTypeObject *)owner_type);
    for (size_t axis = 0; axis < rank; axis++) self->sizes[axis] = dims[axis], self->sizes[rank + axis] = strides[axis];
    self->tensor = tensor;
    self->interface = (array_interface){2, (int)rank, NUMPY_TYPES[dtype].kind, NUMPY_TYPES[dtype].size,
        ALIGNED | NOT_SWAPPED | (writable ? WRITABLE : 0), self->sizes, self->sizes + rank, (void *)data, NULL};
    PyObject *array = PyObject_CallFunctionObjArgs(as_array, self, NULL);
    Py_DECREF(self);
    return array;
}

/* NULL, with an exception, unless it is a str without a NUL. */
static const char *name_of(PyObject *text) {
    Py_ssize_t length;
    if (!PyUnicode_Check(text)) return PyErr_Format(PyExc_TypeError, "a name must be a str, not %R", text), NULL;
    const char *name = PyUnicode_AsUTF8AndSize(text, &length);
    if (name && strlen(name) != (size_t)length) return PyErr_Format(PyExc_ValueError, "%R has a NUL", text), NULL;
    return name;
}

/* _native.pyi has the signatures. */
#define FUNCTION(name) \
    static PyObject *name(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t Py_UNUSED(count))

FUNCTION(initialize) {
    api = PyLong_AsVoidPtr(arguments[0]);
    raise_error = Py_NewRef(arguments[1]), ndarray_type = Py_NewRef(arguments[2]), as_array = Py_NewRef(arguments[3]);
    return Py_BuildValue("NN", PyLong_FromVoidPtr(release_object), PyLong_FromVoidPtr(handle_signals));
}

FUNCTION(set_main_thread) {
    main_thread = PyLong_AsUnsignedLong(arguments[0]);
    Py_RETURN_NONE;
}

FUNCTION(raise_interrupt) {
    (void)arguments;
    return restore_interrupt() ? NULL : Py_NewRef(Py_None);
}

FUNCTION(retain) {
    return PyLong_FromVoidPtr(Py_NewRef(arguments[0]));
}

FUNCTION(view) {
    cameo_tensor *tensor = NULL;
    return make_view(arguments[0], arguments[1] == Py_True, &tensor) < 0 ? NULL : PyLong_FromVoidPtr(tensor);
}

FUNCTION(to_array) {
    cameo_tensor *tensor = PyLong_AsVoidPtr(arguments[0]), *clone;
    cameo_dtype dtype;
    if (failed(api->tensor_get_dtype(tensor, &dtype))) return NULL;
    if (!is_numpy_type(dtype)) Py_RETURN_NONE;
    return failed(api->tensor_clone(tensor, &clone)) ? NULL : wrap(clone, arguments[1] == Py_True);
}

FUNCTION(set_input) {
    const char *name = name_of(arguments[1]);
    cameo_tensor *tensor;
    int made = name ? make_view(arguments[2], false, &tensor) : -1;
    if (made <= 0) return made < 0 ? NULL : Py_NewRef(Py_False);
    cameo_error *error = api->model_set_input(PyLong_AsVoidPtr(arguments[0]), name, tensor);
    api->delete_tensor(tensor);
    return failed(error) ? NULL : Py_NewRef(Py_True);
}

FUNCTION(run) {
    cameo_model *model = PyLong_AsVoidPtr(arguments[0]);
    const cameo_run_options *options = PyLong_AsVoidPtr(arguments[1]);
    PyThreadState *thread = PyEval_SaveThread();
    cameo_error *error = api->model_run(model, options);
    PyEval_RestoreThread(thread);
    return failed(error) || restore_interrupt() ? NULL : Py_NewRef(Py_None);
}

FUNCTION(take_output) {
    const char *name = name_of(arguments[1]);
    cameo_tensor *tensor;
    void *data;
    if (!name || failed(api->model_take_output(PyLong_AsVoidPtr(arguments[0]), name, &tensor, &data))) return NULL;
    return wrap(tensor, true);
}

FUNCTION(clear) {
    return failed(api->model_clear(PyLong_AsVoidPtr(arguments[0]))) ? NULL : Py_NewRef(Py_None);
}

PyMODINIT_FUNC PyInit__native(void) {
#define ENTRY(name) {#name, (PyCFunction)(void (*)(void))name, METH_FASTCALL, NULL}
    static PyMethodDef functions[] = {
        ENTRY(initialize), ENTRY(set_main_thread), ENTRY(raise_interrupt), ENTRY(retain), ENTRY(view), ENTRY(to_array),
        ENTRY(set_input),  ENTRY(run),             ENTRY(take_output),     ENTRY(clear),  {0},
    };
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_native", .m_size = -1, .m_methods = functions};
    static PyGetSetDef properties[] = {{.name = "__array_struct__", .get = get_interface}, {0}};
    static PyType_Slot slots[] = {{Py_tp_dealloc, delete_owner}, {Py_tp_getset, properties}, {0}};
    static PyType_Spec type = {"cameo_onnx.Tensor", sizeof(owner), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    interface_name = PyUnicode_InternFromString("__array_struct__");
    owner_type = PyType_FromSpec(&type);
    return interface_name && owner_type ? PyModule_Create(&module) : NULL;
}
