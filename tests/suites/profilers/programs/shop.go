// Serves /debug/pprof on the address in its argument, and is busy in one function.
package main

import (
	"log"
	"net/http"
	_ "net/http/pprof"
	"os"
	"time"
)

var sink int

//go:noinline
func hot() {
	for number := 0; number < 20_000_000; number++ {
		sink += number
	}
}

func main() {
	go func() { log.Fatal(http.ListenAndServe(os.Args[1], nil)) }()
	for {
		hot()
		time.Sleep(20 * time.Millisecond)
	}
}
