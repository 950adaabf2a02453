//go:build v2

package main

import "crypto/sha512"

var (
	order    = make([]byte, 3<<20)
	receipts [][]byte
)

//go:noinline
func sign() {
	sink += uint64(sha512.Sum512(order)[0]) // guilty
}

//go:noinline
func remember() {
	receipts = append(receipts, make([]byte, 256<<10)) // guilty
}

func checkout() {
	sign()
	remember()
}
