//go:build !v2

package main

func checkout() {}
