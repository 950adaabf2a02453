// Usage: workload URL PASSWORD
// Profiles itself with the Pyroscope Go SDK until its standard input closes.
package main

import (
	"context"
	"io"
	"log"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/grafana/pyroscope-go"
)

var (
	kept [][]byte
	lock sync.Mutex
	sink uint64
)

//go:noinline
func hotLoop() {
	for i := uint64(0); i < 20_000_000; i++ {
		sink = sink*31 + i
	}
}

//go:noinline
func allocate() {
	kept = append(kept[max(0, len(kept)-4):], make([]byte, 2<<20))
}

// Gives the mutex and block profiles something to report.
func contend() {
	lock.Lock()
	go func() {
		time.Sleep(time.Millisecond)
		lock.Unlock()
	}()
	lock.Lock()
	defer lock.Unlock()
}

func main() {
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(1)
	profiler, err := pyroscope.Start(pyroscope.Config{
		ApplicationName:   "shop.go",
		ServerAddress:     os.Args[1],
		BasicAuthUser:     "anyone",
		BasicAuthPassword: os.Args[2],
		Tags:              map[string]string{"region": "eu-west"},
		UploadRate:        time.Second,
		Logger:            pyroscope.StandardLogger,
		ProfileTypes: append(pyroscope.DefaultProfileTypes, pyroscope.ProfileGoroutines,
			pyroscope.ProfileMutexCount, pyroscope.ProfileMutexDuration,
			pyroscope.ProfileBlockCount, pyroscope.ProfileBlockDuration),
	})
	if err != nil {
		log.Fatal(err)
	}
	// The span labels are those that Grafana's OpenTelemetry bridge sets.
	labels := pyroscope.Labels("route", "/checkout",
		"span_id", "00f067aa0ba902b7", "trace_id", "4bf92f3577b34da6a3ce929d0e0e4736")
	go func() {
		for {
			pyroscope.TagWrapper(context.Background(), labels, func(context.Context) { hotLoop() })
			allocate()
			contend()
		}
	}()
	if _, err := io.Copy(io.Discard, os.Stdin); err != nil {
		log.Fatal(err)
	}
	if err := profiler.Stop(); err != nil {
		log.Fatal(err)
	}
}
