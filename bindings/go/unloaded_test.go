//go:build cameo_dynamic && (linux || windows)

package cameo_test

import (
	"os"
	"os/exec"
	"testing"

	"cameo"
)

// ranUnloaded runs the test in a new process that has no library yet, unless this is that process.
func ranUnloaded(t *testing.T) bool {
	if cameo.Version() == "" {
		return false
	}
	runInNewProcess(t)
	return true
}

func runInNewProcess(t *testing.T) {
	again := exec.Command(must(os.Executable()), "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), "CAMEO_TEST_UNLOADED=1")
	if output, err := again.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
