package cameo_test

import (
	"log/slog"
	"runtime"
	"strings"
	"testing"

	"cameo"
)

func TestALoggerHearsOfTheBuild(t *testing.T) {
	var lines strings.Builder
	build(t, adder(), cameo.WithThreads(runtime.NumCPU()+1), cameo.WithLogger(slog.New(slog.NewTextHandler(&lines, nil))))
	for _, words := range []string{`level=INFO msg="built`, `level=WARN msg="threads=`} {
		if !strings.Contains(lines.String(), words) {
			t.Errorf("%s is not in %s", words, &lines)
		}
	}
}
