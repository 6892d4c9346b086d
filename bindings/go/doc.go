// Package cameo runs ONNX models with the Cameo library.
//
// [Open] a model, give [Model.Run] some tensors, and read the result with [GetTensor]. To choose
// shapes and outputs after a look at the model, take the steps one by one: [OpenModelData],
// [ModelData.Profile], [ProfileTable.Build].
//
// # Memory
//
// Tensors, sequences and maps are ordinary Go values, with nothing to close. A run reads a tensor's
// slice in place, and [Model.RunInto] writes to slices in place. Every slice that this package
// returns is Go's own memory, and yours to keep.
//
// A type with a Close method holds memory of the library's, and may be used by many goroutines at
// once. Close never waits and may be called again: calls that are under way finish, and later ones
// give [ErrClosed]. Values may be closed in any order. The garbage collector closes any that you
// drop, but cannot see how much they hold.
//
// # Linking
//
// The package needs cgo, and finds the library with pkg-config. With the build tag cameo_dynamic it
// builds without the library, and the program calls [Load].
package cameo
