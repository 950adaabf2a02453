// A program to scrape, which prints the addresses that it listens on.
//
// Go takes one CPU profile at a time. So with -copies, it records each profile once, and then plays
// that many programs which answer with those recordings.
package main

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"flag"
	"fmt"
	"go/format"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	_ "net/http/pprof"
	"path"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"
)

var (
	kept []byte
	lock sync.Mutex
)

//go:noinline
func allocateAtStart() {
	for i := 0; i < 200; i++ {
		kept = make([]byte, 1<<20)
	}
}

//go:noinline
func holdLock() {
	lock.Lock()
	time.Sleep(5 * time.Millisecond)
	lock.Unlock()
}

// Formatting source has deep and varied stacks.
func work() {
	source := []byte("package p\n" + strings.Repeat(
		"func f(a map[string][]int) { for k, v := range a { if len(v) > 1+2*3 { g(k, v[0]) } } }\n", 20))
	for {
		formatted, _ := format.Source(source)
		_, _ = json.Marshal(strings.Fields(string(formatted)))
		holdLock()
	}
}

func record(name string) []byte {
	reply := httptest.NewRecorder()
	http.DefaultServeMux.ServeHTTP(reply, httptest.NewRequest("GET", "/debug/pprof/"+name, nil))
	return reply.Body.Bytes()
}

// A further gzip member sets time_nanos and duration_nanos again, and the last values count.
func writeWithTime(out io.Writer, profile []byte, start time.Time, duration time.Duration) {
	fields := binary.AppendUvarint([]byte{9 << 3}, uint64(start.UnixNano()))
	fields = binary.AppendUvarint(append(fields, 10<<3), uint64(duration))
	var member bytes.Buffer
	packer := packers.Get().(*gzip.Writer)
	packer.Reset(&member)
	_, _ = packer.Write(fields)
	_ = packer.Close()
	packers.Put(packer)
	_, _ = out.Write(append(bytes.Clone(profile), member.Bytes()...))
}

var packers = sync.Pool{New: func() any {
	packer, _ := gzip.NewWriterLevel(nil, gzip.NoCompression)
	return packer
}}

func replay() http.Handler {
	recorded := map[string][]byte{"profile": record("profile?seconds=3")}
	for _, name := range []string{"heap", "goroutine", "mutex", "block"} {
		recorded[name] = record(name)
	}
	return http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		start := time.Now()
		seconds, _ := strconv.Atoi(request.FormValue("seconds"))
		duration := time.Duration(seconds) * time.Second
		time.Sleep(duration)
		writeWithTime(out, recorded[path.Base(request.URL.Path)], start, duration)
	})
}

func main() {
	address := flag.String("address", "127.0.0.1:0", "where to listen")
	copies := flag.Int("copies", 0, "play this many programs")
	flag.Parse()
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(1)
	allocateAtStart()
	runtime.GC() // the heap profile is as of the last collection
	runtime.GC()
	for i := 0; i < 2; i++ {
		go work()
	}

	var handler http.Handler = http.DefaultServeMux
	if *copies > 0 {
		handler = replay()
		lock.Lock() // which stops the work
	}
	for i := 0; i < max(*copies, 1); i++ {
		listener, err := net.Listen("tcp", *address)
		if err != nil {
			panic(err)
		}
		fmt.Println(listener.Addr())
		go func() { panic(http.Serve(listener, handler)) }()
	}
	select {}
}
