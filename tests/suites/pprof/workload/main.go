// A program that writes its own CPU, heap and mutex profiles into the working directory.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

var (
	result uint64
	kept   [][]byte
)

func step(x uint64) uint64 { // small enough to be inlined
	return x*6364136223846793005 + 1442695040888963407
}

// Too large to be inlined, unless a profile shows that it is hot.
func mix(x uint64) uint64 {
	for i := 0; i < 50; i++ {
		x = step(x) ^ step(x>>3) ^ step(x>>5) ^ step(x>>7)
		x = step(x) ^ step(x>>11) ^ step(x>>13) ^ step(x>>17)
	}
	return x
}

//go:noinline
func descend(depth int) {
	if depth > 0 {
		descend(depth - 1)
	}
	for i := 0; i < 400_000; i++ {
		result = mix(result)
	}
}

func allocate() {
	for i := 0; i < 2000; i++ {
		kept = append(kept, make([]byte, 100+i))[:len(kept)+i%2]
	}
}

func contend() {
	var lock sync.Mutex
	var group sync.WaitGroup
	for i := 0; i < 8; i++ {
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

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func create(name string) *os.File {
	file, err := os.Create(name + ".pprof")
	must(err)
	return file
}

func main() {
	runtime.MemProfileRate = 512
	runtime.SetMutexProfileFraction(1)

	must(pprof.StartCPUProfile(create("cpu")))
	pprof.Do(context.Background(), pprof.Labels("phase", "descent"), func(context.Context) {
		descend(5)
	})
	pprof.StopCPUProfile()

	allocate()
	contend()
	runtime.GC()
	for _, name := range []string{"heap", "mutex"} {
		must(pprof.Lookup(name).WriteTo(create(name), 0))
	}
}
