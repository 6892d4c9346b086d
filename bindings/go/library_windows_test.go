//go:build cameo_dynamic

package cameo_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"cameo"
)

func copyInto(t *testing.T, folder, path string) string {
	copied := filepath.Join(folder, filepath.Base(path))
	expectOK(t, os.WriteFile(copied, must(os.ReadFile(path)), 0o755))
	return copied
}

// removeFlat stands for os.RemoveAll, which needs a call that Wine 8 lacks.
func removeFlat(t *testing.T, folder string) {
	for _, file := range must(os.ReadDir(folder)) {
		expectOK(t, os.Remove(filepath.Join(folder, file.Name())))
	}
	expectOK(t, os.Remove(folder))
}

func TestTheDLLAndAModelLoadFromAFolderOfAnyName(t *testing.T) {
	if os.Getenv("CAMEO_TEST_UNLOADED") == "" {
		// It is made here, since a process cannot delete a DLL that it has loaded.
		folder := must(os.MkdirTemp("", "é камея 模型 𝔠"))
		defer removeFlat(t, folder)
		t.Setenv("CAMEO_TEST_FOLDER", folder)
		runInNewProcess(t)
		return
	}
	folder := os.Getenv("CAMEO_TEST_FOLDER")
	library := copyInto(t, folder, filepath.Join(filepath.Dir(must(os.Executable())), "cameo.dll"))
	path := copyInto(t, folder, digits)

	expectError(t, cameo.Load(filepath.Join(folder, "absent.dll")), fs.ErrNotExist, folder)
	expectError(t, cameo.Load(path), cameo.ErrInvalidArgument, "not a library")
	expectError(t, cameo.Load("kernel32.dll"), cameo.ErrInvalidArgument, "lacks cameo_get_api")
	expectError(t, errorOf(cameo.Open(path)), cameo.ErrNotLoaded, "cameo.Load")
	expectOK(t, cameo.Load(library))

	model := must(cameo.Open(path))
	defer model.Close()
	pixels := make([]float32, 28*28)
	for row := 5; row < 23; row++ {
		pixels[28*row+13], pixels[28*row+14] = 1, 1 // an upright stroke
	}
	outputs := must(model.Run(t.Context(), cameo.Values{"pixels": cameo.NewTensor(pixels, 1, 1, 28, 28)}))
	probabilities := must(cameo.GetTensor[float32](outputs, "probabilities")).Data
	expectEqual(t, slices.IndexFunc(probabilities, func(share float32) bool { return share > 0.9 }), 1)
}
