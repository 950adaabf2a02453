//go:build clickhouse

package main

import "github.com/open-telemetry/opentelemetry-collector-contrib/exporter/clickhouseexporter"

// Only the benchmark needs this exporter, which is slow to compile.
func init() {
	exporterFactories = append(exporterFactories, clickhouseexporter.NewFactory())
}
