//go:build !cameo_dynamic

package overhead

import (
	"flag"
	"slices"
	"testing"
	"time"

	"cameo"
)

var path = flag.String("model", "", "a model with one input and one output, of float32 and fixed dims")

func tensorFor(port cameo.Port) *cameo.Tensor[float32] {
	length := int64(1)
	for _, dim := range port.Dims {
		length *= dim
	}
	return cameo.NewTensor(slices.Repeat([]float32{0.5}, int(length)), port.Dims...)
}

// BenchmarkRunInto alternates between Go and C, so that both meet the same machine. Its ns/op is Go's.
func BenchmarkRunInto(b *testing.B) {
	if *path == "" {
		b.Skip("needs -model")
	}
	expectOK := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	model, err := cameo.Open(*path, cameo.WithThreads(1))
	expectOK(err)
	defer model.Close()
	input, output := model.Inputs()[0], model.Outputs()[0]
	from, to, toInC := tensorFor(input), tensorFor(output), tensorFor(output)
	inputs, outputs := cameo.Values{input.Name: from}, cameo.Values{output.Name: to}
	var inC direct
	defer inC.close()
	expectOK(inC.open(*path, input.Name, from.Data, output.Name, toInC.Data))

	const round = 1000
	var goTime, cTime time.Duration
	ctx := b.Context()
	b.ReportAllocs()
	b.ResetTimer()
	for left := b.N; left > 0; left -= round {
		start := time.Now()
		for range min(left, round) {
			expectOK(model.RunInto(ctx, outputs, inputs))
		}
		middle := time.Now()
		expectOK(inC.repeat(min(left, round)))
		goTime, cTime = goTime+middle.Sub(start), cTime+time.Since(middle)
	}
	if !slices.Equal(to.Data, toInC.Data) {
		b.Errorf("Go has %v, and C has %v", to.Data, toInC.Data)
	}
	b.ReportMetric(float64(goTime)/float64(b.N), "ns/op")
	b.ReportMetric(float64(cTime)/float64(b.N), "C-ns/op")
	b.ReportMetric(float64(goTime-cTime)/float64(b.N), "added-ns/op")
}
