// Usage: dumps PREFIX ROUNDS
// After each round of varied work, writes the heap, mutex and block profiles as PREFIX-ROUND.NAME.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
	"strconv"
	"sync"
	"time"
)

var kept []any

func allocate(round int) {
	for i := 0; i < 200; i++ {
		text, err := json.Marshal(map[string]any{"round": round, "list": make([]int, i)})
		var value any
		if err != nil || json.Unmarshal(text, &value) != nil {
			log.Fatal("JSON does not survive a round trip")
		}
		kept = append(kept, value, regexp.MustCompile(fmt.Sprintf("a{%d}(b|c)*", i%20+round)))
	}
}

func contend() {
	var lock sync.Mutex
	var group sync.WaitGroup
	for i := 0; i < 4; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			lock.Lock()
			defer lock.Unlock()
			time.Sleep(5 * time.Millisecond)
		}()
	}
	group.Wait()
}

func main() {
	runtime.MemProfileRate = 2048
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(1)
	rounds, err := strconv.Atoi(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	for round := 0; round < rounds; round++ {
		allocate(round)
		contend()
		runtime.GC()
		for _, name := range []string{"heap", "mutex", "block"} {
			file, err := os.Create(fmt.Sprintf("%s-%d.%s", os.Args[1], round, name))
			if err != nil || pprof.Lookup(name).WriteTo(file, 0) != nil || file.Close() != nil {
				log.Fatal("cannot write the profile ", name)
			}
		}
	}
}
