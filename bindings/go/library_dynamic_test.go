//go:build cameo_dynamic && linux

package cameo_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cameo"
)

func compileLibrary(t *testing.T, source string) string {
	path := filepath.Join(t.TempDir(), "bibliothèque.so")
	compile := exec.Command("cc", "-shared", "-fPIC", "-x", "c", "-o", path, "-")
	compile.Stdin, compile.Stderr = strings.NewReader(source), os.Stderr
	expectOK(t, compile.Run())
	return path
}

// firstRelease has a table of version 1 only, whose sixth field is get_version.
const firstRelease = `
static const char *version(void) { return "1.0.0"; }
void *cameo_get_api(unsigned v) { static void *table[] = {[5] = version}; return v == 1 ? table : 0; }`

func TestLoadingMayBeTriedAgain(t *testing.T) {
	if ranUnloaded(t) {
		return
	}

	for _, test := range []struct{ path, reason, mention string }{
		{"./absent.so", "file_not_found", "absent.so"},
		{"libcameo-absent.so", "file_not_found", "libcameo-absent.so"},
		{"./go.mod", "not_loadable", "not a library"},
		{compileLibrary(t, "int other;"), "not_cameo", "lacks cameo_get_api"},
		{compileLibrary(t, "void *cameo_get_api(unsigned v) { return 0; }"), "library_too_old", "version 0 of the API, and this program needs version 2"},
		{compileLibrary(t, firstRelease), "library_too_old", "version 1 of the API (Cameo 1.0.0), and this program needs version 2"},
	} {
		var failure *cameo.Error
		if err := cameo.Load(test.path); !errors.As(err, &failure) || failure.Reason != test.reason || !strings.Contains(failure.Message, test.mention) {
			t.Errorf("%s gave %v", test.path, err)
		}
	}
	expectError(t, cameo.Load("./absent.so"), fs.ErrNotExist, "")
	for _, err := range []error{
		errorOf(cameo.Open(digits)), errorOf(cameo.NewModelData(adder())), errorOf(cameo.OpenTokenizer(vocabulary)),
		errorOf(cameo.NewPixelConverter[uint8](1, 1)), errorOf(cameo.Normalize(floats(1))),
	} {
		expectError(t, err, cameo.ErrNotLoaded, "cameo.Load")
	}

	expectOK(t, cameo.Load(""))
	expectOK(t, cameo.Load("libcameo.so.1"))
	another := compileLibrary(t, "void *cameo_get_api(unsigned v) { static void *table[999]; return table; }")
	expectError(t, cameo.Load(another), cameo.ErrAlreadyExists, cameo.Version())
	expectEqual(t, must(build(t, adder()).Run(t.Context(), cameo.Values{"a": floats(1), "b": floats(2)})), cameo.Values{"sum": floats(3)})
}
