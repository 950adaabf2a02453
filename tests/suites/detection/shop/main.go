// A service with a steady load. Its second version, built with the tag v2, is slower and leaks.
package main

import (
	"log"
	"net/http"
	_ "net/http/pprof"
	"os"
	"runtime"
	"time"
)

var sink uint64

//go:noinline
func price() {
	for i := range uint64(3_000_000) {
		sink = sink*31 + i
	}
}

//go:noinline
func render() {
	for i := range uint64(2_000_000) {
		sink = sink*37 ^ i
	}
}

func main() {
	go func() { log.Fatal(http.ListenAndServe(os.Args[1], nil)) }()
	for n := 0; ; n++ {
		price()
		render()
		checkout()
		if n%10 == 0 {
			runtime.GC() // a heap profile is as of the last collection
		}
		time.Sleep(17 * time.Millisecond)
	}
}
