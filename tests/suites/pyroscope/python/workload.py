"""Usage: workload.py URL PASSWORD

Profiles itself with the Pyroscope Python SDK until its standard input closes.
"""

import select
import sys

import pyroscope


def hot_loop():
    total = 0
    for number in range(1_000_000):
        total += number * number


pyroscope.configure(
    application_name="shop.python",
    server_address=sys.argv[1],
    basic_auth_username="anyone",
    basic_auth_password=sys.argv[2],
    tags={"region": "eu-west"},
    upload_interval=1,
    mem_enabled=True,
)
kept = []
while not select.select([sys.stdin], [], [], 0)[0]:
    with pyroscope.tag_wrapper({"route": "/checkout"}):
        hot_loop()
    kept = [*kept[-4:], bytearray(2 << 20)]
pyroscope.shutdown()
