//go:build !cgo

package cameo

// Without cgo, this is the package's only code, and so the compiler's only error.
const _ int = "cameo needs cgo: set CGO_ENABLED=1 and install a C compiler"
