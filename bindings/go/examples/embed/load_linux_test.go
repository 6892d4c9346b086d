package main

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

var (
	loadTime      = flag.Duration("load", 0, "how long TestLoad lasts")
	loadModel     = flag.String("model", "", "the model for TestLoad")
	loadTokenizer = flag.String("tokenizer", "", "its tokenizer")
)

// TestLoad starts the service in a process of its own, and keeps 64 clients at it. Each answer must
// be the one that its text gets alone, and memory must stay flat.
func TestLoad(t *testing.T) {
	if *loadTime == 0 {
		t.Skip("needs -load, -model and -tokenizer")
	}
	process, url := launch(t)
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	ask := func(patience time.Duration, texts ...string) response {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		return post(ctx, client, url, string(must(json.Marshal(map[string]any{"input": texts}))))
	}
	texts, alone := sentences(200), map[string][]float32{}
	for _, text := range texts {
		alone[text] = ask(time.Hour, text).vectors()[0]
	}

	var (
		clients  sync.WaitGroup
		mutex    sync.Mutex
		outcomes = map[string]int{}
		end      = time.Now().Add(*loadTime)
	)
	for range 64 {
		clients.Add(1)
		go func() {
			defer clients.Done()
			for time.Now().Before(end) {
				var chosen []string
				var want [][]float32
				for _, i := range rand.Perm(len(texts))[:1+rand.N(4)] {
					chosen, want = append(chosen, texts[i]), append(want, alone[texts[i]])
				}
				patience, impatient := time.Hour, rand.N(5) == 0
				if impatient {
					patience = rand.N(500 * time.Millisecond)
				}
				got, outcome := ask(patience, chosen...), "right"
				if impatient && got.status == 0 {
					outcome = "hung up"
				} else if !got.has(want...) {
					outcome = "wrong"
					t.Errorf("%d %.200s", got.status, got.body)
				}
				mutex.Lock()
				outcomes[outcome]++
				mutex.Unlock()
			}
		}()
	}
	var megabytes []int
	for range 24 {
		time.Sleep(*loadTime / 24)
		megabytes = append(megabytes, residentMegabytes(process.Process.Pid))
	}
	clients.Wait()

	t.Logf("requests: %v; resident MiB: %v", outcomes, megabytes)
	if settled := slices.Max(megabytes[:12]); slices.Max(megabytes[12:]) > settled*105/100 {
		t.Errorf("memory grew by over 5%% in the second half")
	}
	process.Process.Signal(syscall.SIGTERM)
	expectEqual(t, process.Wait(), nil)
}

func launch(t *testing.T) (process *exec.Cmd, url string) {
	program := filepath.Join(t.TempDir(), "embed")
	if output, err := exec.Command("go", "build", "-o", program, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	process = exec.CommandContext(t.Context(), program, "-listen", "127.0.0.1:0", "-model", *loadModel, "-tokenizer", *loadTokenizer)
	log := bufio.NewReader(must(process.StderrPipe()))
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	line, _ := log.ReadString('\n')
	_, url, listening := strings.Cut(strings.TrimSpace(line), "listening on ")
	if !listening {
		t.Fatal(line)
	}
	go io.Copy(os.Stderr, log)
	return process, url
}

// sentences have from 1 to 60 words.
func sentences(count int) []string {
	words := strings.Fields("the a cat dog river engine sleeps runs under beside quickly naïve 東京 unbelievably 42 , and")
	all := make([]string, count)
	for i := range all {
		for range 1 + i%60 {
			all[i] += words[rand.N(len(words))] + " "
		}
	}
	return all
}

func residentMegabytes(pid int) int {
	var size, resident int
	must(fmt.Sscan(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid)))), &size, &resident))
	return resident * os.Getpagesize() >> 20
}
