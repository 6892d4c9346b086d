package cameo

// #include "shim.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
)

// A Code is a kind of failure, and a target for [errors.Is]. Its number is that of the canonical
// status set, so a gRPC service can pass it on.
type Code int32

// The kinds of failure.
const (
	ErrCanceled           Code = C.CAMEO_CANCELLED           // the run's context was cancelled
	ErrInvalidArgument    Code = C.CAMEO_INVALID_ARGUMENT    // an argument, a file or a model is wrong
	ErrDeadlineExceeded   Code = C.CAMEO_DEADLINE_EXCEEDED   // the run's context passed its deadline
	ErrNotFound           Code = C.CAMEO_NOT_FOUND           // there is no such file or name
	ErrAlreadyExists      Code = C.CAMEO_ALREADY_EXISTS      // a name was given twice
	ErrPermissionDenied   Code = C.CAMEO_PERMISSION_DENIED   // a file may not be read
	ErrResourceExhausted  Code = C.CAMEO_RESOURCE_EXHAUSTED  // memory was refused, or a limit was passed
	ErrFailedPrecondition Code = C.CAMEO_FAILED_PRECONDITION // something must be done first
	ErrOutOfRange         Code = C.CAMEO_OUT_OF_RANGE        // an index is out of range
	ErrUnimplemented      Code = C.CAMEO_UNIMPLEMENTED       // the model is valid, but Cameo cannot run it
	ErrInternal           Code = C.CAMEO_INTERNAL            // a bug in Cameo
	ErrUnavailable        Code = C.CAMEO_UNAVAILABLE         // a backend is missing, or a file could not be read
	ErrDataLoss           Code = C.CAMEO_DATA_LOSS           // a file has changed since it was opened
)

var codeNames = map[Code]string{
	ErrCanceled: "canceled", ErrInvalidArgument: "invalid argument", ErrDeadlineExceeded: "deadline exceeded",
	ErrNotFound: "not found", ErrAlreadyExists: "already exists", ErrPermissionDenied: "permission denied",
	ErrResourceExhausted: "resource exhausted", ErrFailedPrecondition: "failed precondition",
	ErrOutOfRange: "out of range", ErrUnimplemented: "unimplemented", ErrInternal: "internal error",
	ErrUnavailable: "unavailable", ErrDataLoss: "data loss",
}

func (c Code) Error() string {
	if name, known := codeNames[c]; known {
		return name
	}
	return fmt.Sprintf("code %d", int32(c))
}

var (
	// ErrClosed comes from the use of a value after its Close.
	ErrClosed error = newError(ErrFailedPrecondition, "closed", "use after Close")
	// ErrNotLoaded comes from the use of the library before [Load] has succeeded.
	ErrNotLoaded error = newError(ErrFailedPrecondition, "not_loaded", "the library is not loaded: call cameo.Load")
)

// Error is the type of every error that this package returns.
//
// [errors.Is] matches it with its [Code]; with [fs.ErrNotExist], [fs.ErrPermission] and
// [errors.ErrUnsupported] where they apply; and with the error of the context or the custom
// operator that ended a run.
type Error struct {
	Code    Code
	Reason  string // a stable name for the cause, such as "shape_mismatch"
	Message string // what went wrong, and where, for people to read
	cause   error
}

func (e *Error) Error() string {
	return "cameo: " + e.Message
}

// Is reports whether target is e's code, or a standard error of the same meaning.
func (e *Error) Is(target error) bool {
	switch target {
	case fs.ErrNotExist:
		return e.Reason == "file_not_found"
	case fs.ErrPermission:
		return e.Code == ErrPermissionDenied
	case errors.ErrUnsupported:
		return e.Code == ErrUnimplemented
	}
	return target == e.Code
}

// Unwrap returns the error of the context or the custom operator that caused e, if there is one.
func (e *Error) Unwrap() error {
	return e.cause
}

func newError(code Code, reason, format string, arguments ...any) *Error {
	return &Error{Code: code, Reason: reason, Message: fmt.Sprintf(format, arguments...)}
}

func invalid(format string, arguments ...any) error {
	return newError(ErrInvalidArgument, "invalid_argument", format, arguments...)
}

func mismatch(format string, arguments ...any) error {
	return newError(ErrInvalidArgument, "type_mismatch", format, arguments...)
}

// check takes over what a call to the library returned.
func check(failure *C.cameo_error) error {
	return checkWithCause(failure, nil)
}

func checkWithCause(failure *C.cameo_error, cause error) error {
	switch failure {
	case nil:
		return nil
	case C.cameo_go_not_loaded:
		return notLoaded()
	}
	defer C.cameo_delete_error(failure)
	return &Error{
		Code:    Code(C.cameo_error_get_code(failure)),
		Reason:  C.GoString(C.cameo_error_get_reason(failure)),
		Message: C.GoString(C.cameo_error_get_message(failure)),
		cause:   cause,
	}
}

// within says which input or attribute a failure is about, where the library cannot know.
func within(role, name string, err error) error {
	failure, ours := err.(*Error)
	if !ours || err == ErrNotLoaded {
		return err
	}
	named := *failure
	named.Message = fmt.Sprintf("the %s %q: %s", role, name, failure.Message)
	return &named
}

// interruption is the error for a context that has ended.
func interruption(ctx context.Context) error {
	failure := newError(ErrCanceled, "cancelled", "the call was stopped: %v", context.Cause(ctx))
	if ctx.Err() == context.DeadlineExceeded {
		failure.Code, failure.Reason = ErrDeadlineExceeded, "timeout"
	}
	failure.cause = errors.Join(ctx.Err(), context.Cause(ctx))
	return failure
}
