// Usage: typecheck URL UPLOAD-SECONDS TOTAL-SECONDS
// Type-checks Go's own library while the Pyroscope SDK profiles it with its defaults. The
// benchmark records its uploads, because their stacks are deep and varied, as a real program's are.
package main

import (
	"go/importer"
	"go/token"
	"log"
	"os"
	"time"

	"github.com/grafana/pyroscope-go"
)

func seconds(text string) time.Duration {
	duration, err := time.ParseDuration(text + "s")
	if err != nil {
		log.Fatal(err)
	}
	return duration
}

func main() {
	profiler, err := pyroscope.Start(pyroscope.Config{
		ApplicationName: "typecheck",
		ServerAddress:   os.Args[1],
		UploadRate:      seconds(os.Args[2]),
	})
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		for {
			sources := importer.ForCompiler(token.NewFileSet(), "source", nil)
			for _, name := range []string{"go/types", "encoding/json", "text/template", "regexp"} {
				if _, err := sources.Import(name); err != nil {
					log.Fatal(err)
				}
			}
		}
	}()
	time.Sleep(seconds(os.Args[3]))
	if err := profiler.Stop(); err != nil {
		log.Fatal(err)
	}
}
