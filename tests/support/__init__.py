"""The harness of the black-box tests. It shares nothing with the product.

model     profiles as plain values
otlp      those values to and from OTLP bytes, in every wire revision
generate  seeded random profiles that use every field
pods      a model of Go pods whose true CPU, allocations, waits and memory are known
product   the binary: its commands, its server and its database file
senders   background senders that retry
wire      what gRPC libraries hide: raw calls, compression and hand-made protobuf fields
corpus    the real captures in ../shared, where that folder exists
"""
