"""Usage: name_server.py NAME|--silent COMMAND...

For a network namespace of a test's own. While COMMAND runs, NAME is 127.0.0.1, where port 80 listens. Names
under empty.test exist but have no address, as with some DNS hosts' zones, and no other name exists.
With --silent, no question is answered.
"""

import socket
import struct
import subprocess
import sys
import threading

NO_SUCH_NAME = 3
TYPE_A = b"\0\1"
LOOPBACK_RECORD = b"\xc0\x0c" + struct.pack("!HHIH", 1, 1, 0, 4) + socket.inet_aton("127.0.0.1")


def answer(query: bytes, known: str) -> bytes:
    labels, end = [], 12
    while length := query[end]:
        labels.append(query[end + 1 : end + 1 + length].decode())
        end += 1 + length
    name, question = ".".join(labels), query[12 : end + 5]
    record = LOOPBACK_RECORD if name == known and question[-4:-2] == TYPE_A else b""
    code = 0 if name == known or name.endswith(".empty.test") else NO_SUCH_NAME
    return query[:2] + struct.pack("!HHHHH", 0x8180 | code, 1, bool(record), 0, 0) + question + record


def serve(server: socket.socket, known: str) -> None:
    while True:
        query, client = server.recvfrom(512)
        server.sendto(answer(query, known), client)


if __name__ == "__main__":
    names = socket.socket(type=socket.SOCK_DGRAM)
    names.bind(("127.0.0.1", 53))
    if sys.argv[1] != "--silent":
        threading.Thread(target=serve, args=(names, sys.argv[1]), daemon=True).start()
    with socket.create_server(("127.0.0.1", 80)):
        sys.exit(subprocess.call(sys.argv[2:]))
